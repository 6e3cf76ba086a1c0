import { z } from 'zod';
import type { Amounts } from './amounts.ts';

export const QUOTA_NAME = /^[a-zA-Z0-9-]{1,128}$/;

/** `cpu` is in MHz, and includes what reserved cores come to. `memoryMax` is the hard limit, or `memory` without one. */
export const QUOTA_RESOURCES = ['cpu', 'cores', 'memory', 'memoryMax'] as const;
export type QuotaResource = (typeof QUOTA_RESOURCES)[number];

/** Limits as Nomad writes them: 0 is no limit, and a negative number allows none. */
const Limits = z.object({ cpu: z.int(), cores: z.int(), memory: z.int(), memoryMax: z.int() });
export type Limits = z.infer<typeof Limits>;

export const Quota = z.object({
  name: z.string(),
  description: z.string(),
  /** Absent from a quota that has no `limit` block. */
  limits: Limits.optional(),
  createIndex: z.int(),
  modifyIndex: z.int(),
});
export type Quota = z.infer<typeof Quota>;

/** The most of each resource that is limited. */
export const capsOf = (limits: Limits | undefined): Amounts =>
  Object.fromEntries(
    Object.entries(limits ?? {}).flatMap(([name, limit]) => (limit ? [[name, Math.max(0, limit)]] : [])),
  );

/** The row that commits book against. Its usage is the sum of the bookings that name it. */
export interface QuotaLedger {
  name: string;
  /** Changes with the caps, and whenever counting begins or ends. */
  revision: string;
  caps: Amounts;
  usage: Amounts;
  /** The namespaces that have just been given the quota, and whose running work is not all booked yet. */
  counting: string[];
  /** How many namespaces have the quota. */
  namespaces: number;
}

export const Charge = z.record(z.string(), z.number());

/** A job's part of a quota's usage. It is in the job's head, so only a write under the fence changes it. */
export const Booking = z.object({ quota: z.string(), amounts: Charge });
export type Booking = z.infer<typeof Booking>;

export const bookedOn = (booking: Booking | undefined, quota: string): Amounts =>
  booking?.quota === quota ? booking.amounts : {};
