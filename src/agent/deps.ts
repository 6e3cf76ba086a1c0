import type { z } from 'zod';
import type { AssignedPort } from '../model/assignment.ts';
import type { Fingerprint } from '../model/fingerprint.ts';
import type { Job, LogConfig } from '../model/job.ts';
import type { HostRowsAddress, HostWrite, HostWriteResult } from '../protocol/host-rows.ts';
import type { AGENT_ROUTES } from '../protocol/sync.ts';
import type { HostFigures } from '../protocol/usage.ts';
import type { Clock } from '../runtime/clock.ts';
import type { Random } from '../runtime/random.ts';
import type { AllocationRunner } from './allocation/runner.ts';
import type { Driver, TaskDirectories } from './drivers/driver.ts';
import type { Log } from './log.ts';
import type { AllocationRecord, NodeRecord } from './records.ts';
import type { TaskContext, TaskHook } from './task/hook.ts';
import type { Mounter } from './volume/mounter.ts';

/** All that the agent's logic can reach. It does no I/O and reads no clock but through these. */
export interface AgentDeps {
  clock: Clock;
  random: Random;
  log: Log;
  transport: Transport;
  store: StateStore;
  host: Host;
  disks: DiskFiles;
  /** Absent on a node that can mount no EBS or EFS volume. */
  mounter?: Mounter | undefined;
  drivers: ReadonlyMap<string, Driver>;
  hooks: readonly ((context: TaskContext) => TaskHook | undefined)[];
  /** Sends the control plane what a task has logged. Never rejects. */
  archive(task: TaskAddress): Promise<void>;
  /** Whether an ended allocation's logs have yet to be sent somewhere, so that only a full disk may collect it. */
  hasUnsentLogs?(allocation: AllocationRunner): boolean;
  limits: Limits;
}

export interface Limits {
  maxKillTimeoutMs: number;
  /** Ended allocations are collected while there are more than this in all. */
  maxAllocations: number;
  collectEveryMs: number;
}

export interface TaskAddress {
  namespace: string;
  jobId: string;
  allocId: string;
  task: string;
}

export type Route = Exclude<keyof typeof AGENT_ROUTES, 'joinByRole'>;

export interface Transport {
  /**
   * Posts to the control plane, and signs a join. It rejects if no reply comes in time, and then drops that connection.
   */
  post(
    route: Route,
    body: unknown,
    call: { secret: string; timeoutMs: number },
  ): Promise<{ status: number; body: string }>;
  /** Writes one of the host's rows straight to the lease table. It rejects as `post` does, and on any error. */
  update(
    address: HostRowsAddress & { kind: 'dynamodb' },
    write: HostWrite,
    call: { nodeId: string; timeoutMs: number },
  ): Promise<HostWriteResult>;
}

/** An allocation whose record cannot be read. */
export interface Damage {
  allocId: string;
  problem: string;
  /** None of the allocation's tasks can be running. */
  isIdle?: boolean;
}

/** The agent's records on disk. A save that resolves has reached the disk. */
export interface StateStore {
  /** The node's record. Undefined in an empty data directory. */
  loadNode(): Promise<NodeRecord | undefined>;
  saveNode(record: NodeRecord): Promise<void>;
  loadAllocations(): Promise<{ records: AllocationRecord[]; damaged: Damage[] }>;
  saveAllocation(record: AllocationRecord): Promise<void>;
  /** Removes the record, and all of the allocation's files. */
  removeAllocation(allocId: string): Promise<void>;
}

export type Probe =
  | { type: 'tcp'; address: string; port: number; timeoutMs: number }
  | {
      type: 'http';
      url: string;
      method: string;
      headers: Record<string, string[]>;
      body: string;
      tls: { serverName: string; skipVerify: boolean };
      timeoutMs: number;
    };

/** One task's files, by their paths on the host. A path that leads outside the allocation's directory is refused. */
export interface TaskFiles {
  exists(path: string): boolean;
  read(path: string, maxBytes: number): Promise<Buffer | 'missing' | 'not a file' | 'too large'>;
  /** Replaces a file in one step. An ID of -1 leaves the owner as it is. */
  write(path: string, data: Uint8Array, as: { mode: number; uid: number; gid: number }): Promise<void>;
  /** A hook's own record, out of the task's reach. Undefined if it is absent, cut short or of another version. */
  loadRecord<T>(name: string, schema: z.ZodType<T>): T | undefined;
  /** Saves a hook's record. It only saves work, so a failure to write it, as on a full disk, is passed over. */
  saveRecord<T extends { version: number }>(name: string, record: T): void;
}

/** What a host uses now, and how each of its cores has spent its time so far. */
export type HostReading = Omit<HostFigures, 'at' | 'everyMs'> & {
  cores: { user: number; system: number; idle: number }[];
};

export interface Host {
  /** What a task may inherit of the agent's environment. */
  environment: Record<string, string>;
  /** Measures the host. The drivers add their own attributes. */
  fingerprint(): Promise<Fingerprint>;
  /** Names a task's directories, and makes none. */
  directories(allocId: string, task: string): TaskDirectories;
  files(directories: TaskDirectories): TaskFiles;
  /** Makes the directories and sets the limits on logs. Safe to repeat, also while the task runs. */
  prepare(directories: TaskDirectories, logs: LogConfig): Promise<void>;
  writePayload(directories: TaskDirectories, file: string, payload: Job['Payload']): Promise<void>;
  /** Moves the data of a sticky disk from an ended allocation. */
  inherit(from: TaskDirectories, to: TaskDirectories): Promise<void>;
  /** Discards the secrets of an allocation whose tasks have all ended. Never rejects. */
  discardSecrets(allocId: string): Promise<void>;
  /** Leaves a mark of a run that outlasts damage to the allocation's record. Undefined clears it. */
  markRun(directories: TaskDirectories, runId: string | undefined): Promise<void>;
  markedRun(directories: TaskDirectories): Promise<string | undefined>;
  stderrTail(directories: TaskDirectories, maxBytes: number): Promise<string>;
  isTaken(port: AssignedPort): Promise<boolean>;
  /** Runs an HTTP or TCP check. Rejects if there is no answer. */
  probe(probe: Probe): Promise<{ statusCode?: number; output: string }>;
  isDiskFull(): Promise<boolean>;
  measure(): Promise<HostReading>;
}

/** A disk is past one of `DISK_LIMITS`. */
export class DiskTooBig extends Error {
  constructor(readonly code: 'too-large' | 'too-many-files') {
    super(code === 'too-large' ? 'it is too large' : 'it has too many files');
  }
}

/** The files of an ephemeral disk that moves between nodes: `alloc/data`, and the `local` of each task. */
export interface DiskFiles {
  /** Reads an ended allocation's disk as parts, at least one. The same files give the same parts. */
  pack(allocId: string, tasks: readonly string[]): AsyncGenerator<Buffer, void>;
  /** Gives an allocation that has not started a disk, once every part has been read without an error. */
  unpack(allocId: string, tasks: readonly string[], parts: AsyncIterable<Buffer>): Promise<void>;
  /** Removes what `unpack` left over, whether it succeeded, failed or was cut short. Never rejects. */
  clearStaging(allocId: string): Promise<void>;
}
