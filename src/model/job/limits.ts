/** Bounds on one job. docs/job-files.md states each. */
export const JOB_LIMITS = {
  /** The ID is part of storage keys, which DynamoDB holds to 1,024 bytes; children's IDs add a suffix. */
  idCharacters: 256,
  idEncodedBytes: 700,
  /** Room for the suffixes of a dispatched or periodic child. */
  childSuffix: 100,
  /** Group and task names go into allocation records and directory names. */
  nameBytes: 200,
  groups: 1_000,
  tasksPerGroup: 100,
  /** Allocations, over all groups. */
  count: 50_000,
  /** Canaries, over all groups. A deployment lists them in one item. */
  canaries: 5_000,
  /** Each port and reserved core is one clause of the write that claims it. */
  portsAndCoresPerGroup: 90,
  /** Volumes of type `csi`. Each takes three operations of the write that places an allocation. */
  volumesPerGroup: 8,
  /** A group's services are registered in one transaction. */
  serviceNamesPerGroup: 50,
  /** Bounds a group's services, and its checks. An agent tells each change of one with all the others. */
  servicesPerGroup: 500,
  /** Each block grows by its defaults, so blocks are counted before those are filled in. */
  blocks: 100_000,
  /** The scheduler weighs a job's own constraints, affinities, spreads and datacenters once for each group. */
  inheritedRules: 100_000,
  /** The length of a constraint's regular expression. */
  patternCharacters: 1024,
  /** The size of all a job's regular expressions, compiled: `a{1000}` is short, and large. */
  patternInstructions: 50_000,
  /** The job's size as JSON. A reply that holds the job must pass the gateway's 6 MB. */
  bytes: 4 * 1024 * 1024,
  /** The nesting of a driver's `config` or a scaling policy. */
  freeformDepth: 32,
  /** Past this many findings the rest are not listed. */
  findings: 200,
} as const;
