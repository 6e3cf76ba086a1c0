import * as z from 'zod/mini';
import { count, flag, listOf, text, timestamp } from './fields.ts';

/** An allocation of a job or of one of its launches, as a reader of logs needs it. */
export const LoggedAllocation = z.object({
  ID: z.string(),
  JobID: text,
  NodeID: text,
  Tasks: listOf(z.string()),
  CreatedAt: timestamp,
  /** Unset while it may still write. */
  EndedAt: timestamp,
});
export type LoggedAllocation = z.infer<typeof LoggedAllocation>;

export const LoggedAllocations = z.object({
  /** The oldest first. */
  Allocations: listOf(LoggedAllocation),
  /** More have ended in the time asked for than `ended` allowed. */
  MoreEnded: flag,
  /** How many unfinished launches are past the bound, and left out. */
  LaunchesLeftOut: count,
  /** The control plane's clock. */
  Now: timestamp,
});
export type LoggedAllocations = z.infer<typeof LoggedAllocations>;

const LogPart = z.object({
  /** The bytes, in base64. */
  Data: text,
  /** The position just after the data, and how many more bytes there are now. */
  Offset: count,
  Left: count,
  /** The allocation has ended, so the log will not grow. */
  Final: flag,
});
export type LogPart = z.infer<typeof LogPart>;

export const LogParts = z.object({
  /** One for each log that was asked for, or null if the node does not have it. */
  Parts: listOf(z.nullable(LogPart)),
  /** `unreachable` or `old-agent`, with the reason. There are then no parts. */
  Fault: text,
  Reason: text,
  /** The cluster had no room for the call to wait. */
  Crowded: flag,
});
export type LogParts = z.infer<typeof LogParts>;

/** The logs that one call can name, and the characters that naming them may take in its address. */
export const LOGS_PER_CALL = { count: 64, characters: 6000 };
export const MAX_ENDED = 1000;
