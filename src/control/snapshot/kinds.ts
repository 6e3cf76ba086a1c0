import type { Kind } from './kind.ts';
import { POLICY, ROLE, TOKEN } from './kinds/access.ts';
import { JOB_VERSION } from './kinds/job-versions.ts';
import { JOB } from './kinds/jobs.ts';
import { AUTH_METHOD, BINDING_RULE } from './kinds/login.ts';
import { NAMESPACE, POOL, QUOTA, SCHEDULER } from './kinds/settings.ts';
import { VARIABLE } from './kinds/variables.ts';
import { VOLUME } from './kinds/volumes.ts';
import { WEBHOOK } from './kinds/webhook.ts';

/** All that a snapshot holds, in the order of loading: nothing comes before what it needs, and work starts last. */
export const KINDS: readonly Kind[] = [
  SCHEDULER,
  POOL,
  QUOTA,
  NAMESPACE,
  POLICY,
  ROLE,
  TOKEN,
  AUTH_METHOD,
  BINDING_RULE,
  WEBHOOK,
  VARIABLE,
  VOLUME,
  JOB,
  JOB_VERSION,
];

export const kindNamed = (name: string): Kind | undefined => KINDS.find((kind) => kind.name === name);
