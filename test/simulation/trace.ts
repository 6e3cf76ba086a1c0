const NOISE = new Set([
  'pk',
  'sk',
  'ipk',
  'isk',
  'opk',
  'osk',
  'kind',
  'format',
  'namespace',
  'stamped',
  'hash',
  'token',
  'at',
]);
const BULK = new Set([
  'fingerprint',
  'events',
  'doorbell',
  'secretHash',
  'tasks',
  'failures',
  'holds',
  'evalId',
  'score',
  'nodesEvaluated',
]);

const isShown = (field) => !NOISE.has(field) && !BULK.has(field) && !/Index$|Digest$|^revision$/.test(field);
const brief = (value) =>
  JSON.stringify(value ?? null, (field, each) => (isShown(field) ? each : undefined))
    .replaceAll(/([0-9a-f]{8})(-[0-9a-f-]{27}|[0-9a-f]{8})/g, '$1')
    .replaceAll('"', '');

/** One line for a record that a commit changed, with only the fields that differ. */
export function describeChange({ kind, key, before, after }, mirror) {
  const record = after ?? before ?? {};
  const name = `${kind} ${record.jobId ?? ''} ${brief(record.id ?? record.allocId ?? record.nodeId ?? key.sk)}`;
  if (!after) return `- ${name}`;
  const fields = Object.keys({ ...before, ...after }).filter(
    (field) => isShown(field) && brief(before?.[field]) !== brief(after[field]),
  );
  const isNewVersion =
    kind === 'job' && (before?.version !== after.version || before.incarnation !== after.incarnation);
  const groups = isNewVersion ? mirror.spec(after).TaskGroups : [];
  const shapes = groups.map(({ Name, Count, Update, Disconnect, Constraints, Networks, Tasks }) => {
    const runs = Tasks.map(
      ({ Name, Env, Resources }) => `${Name}:${Resources.MemoryMB}${Env.FLAW ? `:${Env.FLAW}` : ''}`,
    );
    const [parallel, canary, auto] = [Update?.MaxParallel, Update?.Canary, Update?.AutoPromote];
    const [port, distinct] = [Networks[0]?.ReservedPorts[0]?.Value, Constraints.length];
    return brief({ Name, Count, runs, port, distinct, parallel, canary, auto, Disconnect });
  });
  return [before ? '~' : '+', name, ...fields.map((field) => `${field}=${brief(after[field])}`), ...shapes].join(' ');
}

export const describeViolation = ({ promise, detail }) => `${promise}: ${detail}`;
