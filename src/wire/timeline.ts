import * as z from 'zod/mini';
import { Actor } from './audit.ts';
import { flag, listOf, maybe, text, timestamp } from './fields.ts';

/** `changes` is what people and pipelines did, and `trouble` what went wrong. */
export const TIMELINE_VIEWS = ['all', 'changes', 'trouble'] as const;
export type TimelineView = (typeof TIMELINE_VIEWS)[number];

/** One thing that happened. It has the IDs of whatever it is about. */
export const TimelineEntry = z.object({
  ID: z.string(),
  Time: timestamp,
  /** `change`, `version`, `deployment`, `run`, `node` or `notification`. */
  Kind: z.string(),
  /** `good` or `bad`, where it is either. */
  Outcome: text,
  Summary: text,
  Details: listOf(z.string()),
  Actor: maybe(Actor),
  Namespace: text,
  JobID: text,
  Version: maybe(z.number()),
  AllocID: text,
  NodeID: text,
  VolumeID: text,
  /** A variable's. */
  Path: text,
});
export type TimelineEntry = z.infer<typeof TimelineEntry>;

export const TimelinePage = z.object({
  /** Newest first. */
  Entries: z.array(TimelineEntry),
  /** The `until` of the next page, if there is more. Even an empty page can have one. */
  Next: text,
  /** More happened in the page's last millisecond than a page holds, and the rest of that is left out. */
  Cut: flag,
});
export type TimelinePage = z.infer<typeof TimelinePage>;
