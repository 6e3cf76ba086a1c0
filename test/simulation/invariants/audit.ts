/** Checks one commit: a request for an exec session, and a version that somebody made, each come with their audit entry. */
export function* checkAudit(changes) {
  const made = (kind) => changes.flatMap(({ before, after }) => (!before && after?.kind === kind ? after : []));
  const entries = made('audit').map(({ data }) => JSON.parse(data));
  if (entries.length > 1) yield ['a change is audited once', `a commit made ${entries.length} entries`];

  const requests = made('request').filter(({ data }) => JSON.parse(data).action.kind === 'exec');
  const ofSessions = entries.filter(({ action }) => ['allocation.exec', 'allocation.action'].includes(action));
  const counts = [requests, made('exec-session'), ofSessions].map((rows) => rows.length);
  if (new Set(counts).size > 1)
    yield ['every session is audited', `a commit made ${counts.join(', ')} requests, sessions and entries`];

  for (const { pk, author, version } of made('version')) {
    if (author && entries[0]?.actor.name !== author.name)
      yield ['every version is audited', `version ${version} of ${pk} has no entry of its author`];
  }
}
