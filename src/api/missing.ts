import { closestFirst, idIn } from './route.ts';

/** Nomad's routes that Drover lacks, by feature. A path without an ID stands for what is below it too. */
const MISSING: [feature: string, ...paths: string[]][] = [
  [
    'a WebSocket at this address; point the client at `drover proxy`',
    '/v1/client/allocation/:id/exec',
    '/v1/job/*id/action',
  ],
  ['dynamic host volumes', '/v1/volume/host', '/v1/volumes/claim', '/v1/volumes/claims'],
  ['autoscaling policies', '/v1/scaling', '/v1/recommendations', '/v1/recommendation'],
  ['Sentinel', '/v1/sentinel'],
  ['fuzzy search; use /v1/search', '/v1/search/fuzzy'],
  ['multiregion deployments', '/v1/deployment/unblock'],
  ['task schedules', '/v1/client/allocation/:id/pause'],
  ['collection on request, on a node', '/v1/client/gc', '/v1/client/allocation/:id/gc'],
  ['node evaluations; use /v1/job/:id/evaluate', '/v1/node/:id/evaluate'],
  ['one-time tokens; the console has its own sign-in', '/v1/acl/token/onetime'],
  ['node identity', '/v1/acl/identity', '/v1/client/identity'],
  ["agents' own logs or profiles; read them on the host, or in CloudWatch", '/v1/agent/monitor', '/v1/agent/pprof'],
  [
    "Raft's snapshots; use `drover operator snapshot save` and `drover operator snapshot restore`",
    '/v1/operator/snapshot',
  ],
  ['a licence', '/v1/operator/license'],
  ['servers, and so none of their Raft or gossip routes', '/v1/operator', '/v1/agent'],
];

const NO_ENDLESS_STREAM =
  'the event stream is endless, and the control plane gives only short replies: ask `drover proxy` for it, or page /drover/v1/events';

/**
 * The missing feature that a path asks for. `matched` is the pattern of the route that would answer, and a closer fit
 * here wins over it.
 */
export function missingFeature(method: string, path: string, matched: string | undefined): string | undefined {
  if (path === '/v1/event/stream') return NO_ENDLESS_STREAM;
  const fits = (line: string) => {
    const pattern = line.replace(`${method} `, '');
    const patterns = /[:*]id/.test(pattern) ? [pattern] : [pattern, `${pattern}/*id`];
    return patterns.some((each) => idIn(each, path) !== undefined && (!matched || closestFirst(each, matched) < 0));
  };
  const [feature] = MISSING.find(([, ...lines]) => lines.some(fits)) ?? [];
  return feature && `${path} is a Nomad route that Drover lacks. Drover does not have ${feature}`;
}
