import { findDeployment, getEvaluation } from '../control/jobs/reads.ts';
import { explanationRevision, type Family, jobRevision, watchFamilies } from '../control/load/revisions.ts';
import { shortestTimeIn } from '../control/why/phrases.ts';
import type { JobRef } from '../model/head.ts';
import type { Platform } from '../platform/platform.ts';
import type { HttpResponse } from './http.ts';
import { type Call, jobOf, type Route } from './route.ts';

/** What a route's reply is made from, so that whoever waits for news can watch that, and not read the reply again. */
export interface Source {
  revision(call: Call): Promise<string>;
  /** How long a reply stands, if its revision does. */
  lifeMs(response: HttpResponse): number;
}

/** The stream raises a family, and can lose a record. This is the backstop. */
export const MAX_LIFE_MS = 5 * 60_000;
/** Time alone can end a finding, as when a task has not crashed for a while. */
const FINDING_LIFE_MS = 60_000;
/** A time that a sentence tells may be out by this share of itself. */
const TIME_ERROR = 0.1;

const records = (revision: Source['revision']): Source => ({ revision, lifeMs: () => MAX_LIFE_MS });
const families = (...names: Family[]) => records(({ platform }) => watchFamilies(platform, names));
const JOB = records((call) => jobRevision(call.platform, jobOf(call)));

const jobOwning = (find: (platform: Platform, id: string) => Promise<JobRef | undefined>) =>
  records(async ({ platform, id }) => {
    const owned = await find(platform, id);
    return owned ? jobRevision(platform, owned) : 'missing';
  });

/** How long JSON that holds explanations stands. */
export const lifeOfWords = (json: string): number =>
  Math.min(json.includes('"Kind":') ? FINDING_LIFE_MS : MAX_LIFE_MS, TIME_ERROR * shortestTimeIn(json));

const worded = ({ revision }: Pick<Source, 'revision'>): Source => ({
  revision,
  lifeMs: ({ body }) => lifeOfWords(String(body)),
});

/** A notification, and some entries of the audit, raise no revision. */
const TIMELINE_LIFE_MS = 30_000;

/** What happens now cannot change a page that ends in the past. */
const timeline = ({ revision }: Source): Source => ({
  async revision(call) {
    const isPast = Date.parse(call.request.query.get('until') ?? '') < call.platform.clock.now() - TIMELINE_LIFE_MS;
    return isPast ? 'past' : revision(call);
  },
  lifeMs: () => TIMELINE_LIFE_MS,
});

const WORK = families('jobs', 'nodes');

/** The routes whose reads grow with a job or the cluster. Any other reads a few rows, and is simply read again. */
const SOURCES: Record<string, Source> = {
  '/v1/jobs': families('jobs'),
  '/v1/jobs/statuses': families('jobs'),
  '/v1/job/*id': JOB,
  '/v1/job/*id/versions': JOB,
  '/v1/job/*id/summary': JOB,
  '/v1/job/*id/scale': JOB,
  '/v1/job/*id/allocations': JOB,
  '/v1/job/*id/evaluations': JOB,
  '/v1/job/*id/deployments': JOB,
  '/v1/job/*id/deployment': JOB,
  '/v1/job/*id/services': WORK,
  '/v1/allocations': families('jobs'),
  '/v1/allocation/:id/services': WORK,
  '/v1/evaluations': families('jobs'),
  '/v1/evaluations/count': families('jobs'),
  '/v1/evaluation/:id/allocations': jobOwning(getEvaluation),
  '/v1/deployments': families('jobs'),
  '/v1/deployment/:id': jobOwning(findDeployment),
  '/v1/deployment/allocations/:id': jobOwning(findDeployment),
  '/v1/services': families('jobs', 'nodes', 'settings'),
  '/v1/service/*id': WORK,
  '/v1/nodes': families('nodes'),
  '/v1/node/:id': WORK,
  '/v1/node/:id/allocations': families('jobs'),
  '/v1/node/pools': families('settings'),
  '/v1/node/pool/:id/nodes': families('nodes', 'settings'),
  '/v1/node/pool/:id/jobs': families('jobs', 'settings'),
  '/v1/namespaces': families('settings'),
  '/v1/quotas': families('settings'),
  '/v1/quota/:id': families('settings'),
  '/v1/quota-usages': families('jobs', 'settings'),
  '/v1/quota/usage/:id': families('jobs', 'settings'),
  '/drover/v1/namespaces/usage': families('jobs', 'settings'),
  '/v1/acl/tokens': families('settings'),
  '/v1/acl/policies': families('settings'),
  '/v1/acl/roles': families('settings'),
  '/v1/acl/binding-rules': families('settings'),
  '/v1/volumes': worded(WORK),
  '/v1/volumes/external': families('jobs'),
  '/v1/volume/csi/:id': worded(WORK),
  '/v1/plugins': families('nodes'),
  '/v1/plugin/csi/:id': families('nodes'),
  '/v1/vars': families('variables', 'settings'),
  '/drover/v1/overview/jobs': worded(WORK),
  '/drover/v1/overview/job/*id': JOB,
  '/drover/v1/overview/services': families('jobs', 'nodes', 'settings'),
  // A consumer comes and goes with its allocation, but its troubles raise no revision.
  '/drover/v1/overview/service/*id': { ...WORK, lifeMs: () => FINDING_LIFE_MS },
  '/drover/v1/job/*id/queue': JOB,
  '/drover/v1/job/*id/runs': JOB,
  '/drover/v1/job/*id/dependencies': families('jobs'),
  '/drover/v1/job/*id/outcome': JOB,
  '/drover/v1/timeline': timeline(families('jobs', 'nodes', 'variables', 'settings')),
  '/drover/v1/timeline/job/*id': timeline(JOB),
  '/drover/v1/overview/nodes': WORK,
  '/drover/v1/overview/node/:id': WORK,
  '/drover/v1/job/*id/why': worded({ revision: (call) => explanationRevision(call.platform, jobOf(call)) }),
  '/drover/v1/node/:id/why': worded(WORK),
  '/drover/v1/node/:id/forecast': worded(WORK),
};

export const sourceOf = ({ path }: Route): Source | undefined => SOURCES[path];
