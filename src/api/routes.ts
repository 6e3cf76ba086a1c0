import type { Route } from './route.ts';
import { ALLOCATIONS } from './routes/allocations.ts';
import { allowedAmong } from './routes/allowed.ts';
import { AUDIT } from './routes/audit.ts';
import { AUTH_METHODS } from './routes/auth-methods.ts';
import { BINDING_RULES } from './routes/binding-rules.ts';
import { BINDINGS } from './routes/bindings.ts';
import { CLUSTER } from './routes/cluster.ts';
import { CONSOLE } from './routes/console.ts';
import { DEPLOYMENT_READS } from './routes/deployment-reads.ts';
import { DEPLOYMENT_WRITES } from './routes/deployment-writes.ts';
import { EVALUATION_DELETES } from './routes/evaluation-deletes.ts';
import { EVALUATIONS } from './routes/evaluations.ts';
import { EVENTS } from './routes/events.ts';
import { EXEC } from './routes/exec.ts';
import { IDENTITY } from './routes/identity.ts';
import { JOB_DEPENDENCIES } from './routes/job-dependencies.ts';
import { JOB_FILES } from './routes/job-files.ts';
import { JOB_LAUNCHES } from './routes/job-launches.ts';
import { JOB_LOGS } from './routes/job-logs.ts';
import { JOB_PLANS } from './routes/job-plans.ts';
import { JOB_QUEUES } from './routes/job-queues.ts';
import { JOB_READS } from './routes/job-reads.ts';
import { JOB_STATUSES } from './routes/job-statuses.ts';
import { JOB_TAGS } from './routes/job-tags.ts';
import { JOB_WRITES } from './routes/job-writes.ts';
import { KEYRING } from './routes/keyring.ts';
import { LOGIN } from './routes/login.ts';
import { METRICS } from './routes/metrics.ts';
import { NAMESPACES } from './routes/namespaces.ts';
import { NODES } from './routes/nodes.ts';
import { NOTIFICATIONS } from './routes/notifications.ts';
import { OVERVIEW } from './routes/overview.ts';
import { PIPELINE } from './routes/pipeline.ts';
import { PLUGINS } from './routes/plugins.ts';
import { POLICIES } from './routes/policies.ts';
import { POOLS } from './routes/pools.ts';
import { QUOTAS } from './routes/quotas.ts';
import { RELAYED } from './routes/relayed.ts';
import { ROLES } from './routes/roles.ts';
import { RUNS } from './routes/runs.ts';
import { SEARCH } from './routes/search.ts';
import { SERVICES } from './routes/services.ts';
import { SNAPSHOTS } from './routes/snapshots.ts';
import { STRAYS } from './routes/strays.ts';
import { TOKENS } from './routes/tokens.ts';
import { UPKEEP } from './routes/upkeep.ts';
import { USAGE } from './routes/usage.ts';
import { VARIABLES } from './routes/variables.ts';
import { VOLUME_SNAPSHOTS } from './routes/volume-snapshots.ts';
import { VOLUMES } from './routes/volumes.ts';
import { WHY } from './routes/why.ts';

const BY_SUBJECT: readonly Route[] = [
  ...ALLOCATIONS,
  ...AUDIT,
  ...AUTH_METHODS,
  ...BINDING_RULES,
  ...BINDINGS,
  ...CLUSTER,
  ...CONSOLE,
  ...DEPLOYMENT_READS,
  ...DEPLOYMENT_WRITES,
  ...EVALUATION_DELETES,
  ...EVALUATIONS,
  ...IDENTITY,
  ...EVENTS,
  ...EXEC,
  ...JOB_FILES,
  ...JOB_LAUNCHES,
  ...JOB_LOGS,
  ...JOB_PLANS,
  ...JOB_QUEUES,
  ...JOB_READS,
  ...JOB_STATUSES,
  ...JOB_TAGS,
  ...JOB_WRITES,
  ...JOB_DEPENDENCIES,
  ...KEYRING,
  ...LOGIN,
  ...METRICS,
  ...NAMESPACES,
  ...NODES,
  ...NOTIFICATIONS,
  ...OVERVIEW,
  ...PIPELINE,
  ...PLUGINS,
  ...POLICIES,
  ...POOLS,
  ...QUOTAS,
  ...RELAYED,
  ...ROLES,
  ...RUNS,
  ...SEARCH,
  ...SERVICES,
  ...SNAPSHOTS,
  ...TOKENS,
  ...STRAYS,
  ...UPKEEP,
  ...USAGE,
  ...VARIABLES,
  ...VOLUME_SNAPSHOTS,
  ...VOLUMES,
  ...WHY,
];

/** The order of routes does not matter: the one that spells out most of a path answers it. */
export const ROUTES: readonly Route[] = [...BY_SUBJECT, allowedAmong(BY_SUBJECT)];
