const WITHIN = 'use never passes a quota';

/**
 * A commit that places never raises a ledger past its cap. The promise checker holds the other half at every commit: that
 * the ledger covers all the claims that may run.
 */
export function* checkQuota(records) {
  if (!records.some(({ kind, before }) => kind === 'claim' && !before)) return;
  for (const { kind, before, after } of records) {
    if (kind !== 'quota-ledger' || !after || after.counting.length > 0) continue;
    for (const [resource, cap] of Object.entries(after.caps)) {
      const used = after.usage[resource] ?? 0;
      if (used > cap && used > (before.usage[resource] ?? 0))
        yield [WITHIN, `quota ${after.name} is raised to ${used} of ${resource}, over ${cap}`];
    }
  }
}

/** How much more memory a namespace's quota allows, by the claims. */
export function memoryLeft(mirror, namespace) {
  const { ledgers, attached } = mirror.quotas();
  const quota = attached.get(namespace);
  const cap = ledgers.find(({ name }) => name === quota)?.caps.memory ?? Number.POSITIVE_INFINITY;
  const claims = mirror.all('claim').filter((claim) => attached.get(claim.namespace) === quota);
  return claims.reduce((left, { holds }) => left - holds.memory, cap);
}
