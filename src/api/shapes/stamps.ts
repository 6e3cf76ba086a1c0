import type { Indexes } from '../../model/stamp.ts';
import { nanosOfIndex } from './time.ts';

export const indexesOf = ({ createIndex, modifyIndex }: Indexes) => ({
  CreateIndex: createIndex,
  ModifyIndex: modifyIndex,
});

export const stampsOf = (record: Indexes) => ({
  ...indexesOf(record),
  CreateTime: nanosOfIndex(record.createIndex),
  ModifyTime: nanosOfIndex(record.modifyIndex),
});
