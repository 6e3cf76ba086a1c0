import type { Permissions } from '../../../model/acl.ts';
import type { Actor } from '../../../model/audit.ts';
import type { JobRef } from '../../../model/head.ts';
import type { Platform } from '../../../platform/platform.ts';
import type { JobView } from '../../jobs/job-view.ts';

/** One line of a timeline. Nothing stores it: it is worded from a record that is kept for another reason. */
export interface Happening {
  id: string;
  at: number;
  kind: 'change' | 'version' | 'deployment' | 'run' | 'node' | 'notification';
  outcome?: 'good' | 'bad' | undefined;
  summary: string;
  details?: string[];
  actor?: Actor | undefined;
  about: Partial<
    Record<'namespace' | 'jobId' | 'allocId' | 'nodeId' | 'volumeId' | 'path', string> & { version: number }
  >;
  /** Names an event that two records may tell of. */
  tells?: string | undefined;
  /** Names the event of which this is the lesser account. It is left out of a page that has the other. */
  echoes?: string | undefined;
}

/** A record that was read. It has no happening if the reader may not see it, or it is not worth a line. */
export interface Sighting {
  at: number;
  happening: Happening | undefined;
}

export interface Inquiry {
  platform: Platform;
  permissions: Permissions;
  until: number;
  /** Without one, the whole cluster. */
  job: JobRef | undefined;
  /** The job as it stands, unless it has been collected. */
  view: JobView | undefined;
}

/** Gives sightings newest first, and reads no further than it is asked to. */
export type Witness = (inquiry: Inquiry) => AsyncGenerator<Sighting>;

export const eventKey = (...parts: (string | number | undefined)[]): string => JSON.stringify(parts);

/** Newest first. Of two in one millisecond, the later in the list is the newer. */
export const inOrder = (happenings: Happening[]): Sighting[] =>
  happenings
    .toReversed()
    .sort((a, b) => b.at - a.at)
    .map((happening) => ({ at: happening.at, happening }));

export const mayReadJob = ({ permissions }: Inquiry, job: JobRef): boolean => permissions.onJob(job, 'read-job');
