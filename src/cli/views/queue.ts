import type { HeldLaunch, JobQueue } from '../../wire/queue.ts';
import { ago } from '../output/format.ts';
import { fields, section, table } from '../output/layout.ts';
import type { Block } from '../output/text.ts';

export const queueCounts = ({ Limit, Running, Held }: JobQueue): Block =>
  fields([
    ['Max Running', Limit ?? 'no limit'],
    ['Running', Running.length],
    ['Held', Held],
  ]);

export function queueView(queue: JobQueue): Block[] {
  const running = table<JobQueue['Running'][number]>(queue.Running, [
    ['ID', ({ ID }) => ID],
    ['Since', ({ Since }) => ago(Since)],
  ]);
  const held = table<HeldLaunch>(queue.Line, [
    ['ID', ({ ID }) => ID],
    ['Priority', ({ Priority }) => Priority],
    ['Since', ({ Since }) => ago(Since)],
  ]);
  return [
    queueCounts(queue),
    queue.Running.length > 0 ? section('Running', running) : [],
    queue.Line.length > 0 ? section('Held, next first', held) : [],
  ];
}
