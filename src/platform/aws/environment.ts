import { z } from 'zod';
import type { Secrets } from '../platform.ts';

const name = z.string().min(1);

/** What `infra/` tells each function. */
export const Environment = z.object({
  DROVER_CLUSTER: name,
  DROVER_TABLE: name,
  DROVER_LEASES: name,
  DROVER_WORK_QUEUE: z.url(),
  DROVER_ALARM_QUEUE: z.url(),
  DROVER_BUCKET: name,
  DROVER_DOORBELL_PREFIX: name,
  DROVER_LEASE_MS: z.string().regex(/^[1-9]\d*$/),
  /** For how long the audit is kept, if the cluster says. */
  DROVER_AUDIT_DAYS: z
    .string()
    .regex(/^[1-9]\d*$/)
    .optional(),
  /** The API's address, for `timers`, which probes `sync`, and for `api` and `sync`, as the issuer of tasks' tokens. */
  DROVER_ADDRESS: z.url().optional(),
  /** The address of `follow`, for `api`, which redirects there. */
  DROVER_FOLLOW_URL: z.url().optional(),
  /** The WebSocket API's stage, for `api`, which sends clients and agents there, and for `relay`. */
  DROVER_RELAY_URL: z.url().optional(),
  /** The executions that the cluster may count on, for the functions that take slots. */
  DROVER_CONCURRENCY: z
    .string()
    .regex(/^[1-9]\d*$/)
    .optional(),
  /** The KMS key, for the functions that may use it. */
  DROVER_ROOT_KEY_ARN: name.optional(),
  /** The cluster's own EFS file system, if it has one, for `api`. */
  DROVER_FILE_SYSTEM: name.optional(),
  /** The pool of each role that may join, for `sync`. */
  DROVER_ROLE_POOLS: name.optional(),
  /** A function is given the ARNs of those secrets that it may read. */
  DROVER_MANAGEMENT_TOKEN_ARN: name.optional(),
  DROVER_JOIN_TOKEN_ARN: name.optional(),
  DROVER_TICKET_KEY_ARN: name.optional(),
});
export type Environment = z.infer<typeof Environment>;

export const SECRET_VARIABLES = {
  managementToken: 'DROVER_MANAGEMENT_TOKEN_ARN',
  joinToken: 'DROVER_JOIN_TOKEN_ARN',
  ticketKey: 'DROVER_TICKET_KEY_ARN',
} as const satisfies Record<keyof Secrets, keyof Environment>;

/** For `lifecycle`: how long a node that is scaled in has to move its work. */
export const DRAIN_SECONDS_VARIABLE = 'DROVER_DRAIN_SECONDS';

/** The events of Auto Scaling that `lifecycle` is sent. */
export const INSTANCE_EVENTS = {
  held: 'EC2 Instance-terminate Lifecycle Action',
  terminated: 'EC2 Instance Terminate Successful',
} as const;
