import { z } from 'zod';
import type { Excerpt } from '../../model/excerpt.ts';
import type { PortHolder, Reason, RuleId, ShortageId } from '../../model/placement-failure.ts';
import type { Upgrade } from '../core/record.ts';

/** Reads the sentences and labels in which format 1 stored an evaluation's placement failures. They never change. */

type Reader<T> = [pattern: RegExp, read: (...parts: string[]) => T];

function firstMatch<T>(readers: Reader<T>[], text: string): T | undefined {
  for (const [pattern, read] of readers) {
    const match = pattern.exec(text);
    if (match) return read(...match.slice(1).map((part) => part ?? ''));
  }
  return undefined;
}

/** Reads `a, b, c and 4 more`. */
function excerpt(text = ''): Excerpt {
  const [, names = text, more = 0] = /^(.*) and (\d+) more$/s.exec(text) ?? [];
  return { first: names ? names.split(', ') : [], more: Number(more) };
}

/** Reads `nodes a, b`, or `node a`, whose one name may hold a comma. */
const nodeNames = (text = ''): Excerpt =>
  text.startsWith('node ') ? { first: [text.slice('node '.length)], more: 0 } : excerpt(text.slice('nodes '.length));

/** Reads `, where ${meta.a} is "x", not set`, once or twice. */
const foundValues = (text = '') =>
  text
    .split(/, where (?=\$\{)/)
    .slice(1)
    .map((clause) => {
      const [attribute = '', ...rest] = clause.split(' is ');
      const shown = rest.join(' is ');
      const first = [...shown.matchAll(/"(.*?)"(?=, "|, not set| and \d+ more$|$)/gs)].map(([, value = '']) => value);
      return {
        attribute,
        values: { first, more: excerpt(shown).more },
        unset: /(^|", )not set( and \d+ more)?$/.test(shown),
      };
    });

const HOLDERS: Reader<PortHolder>[] = [
  [/^a job in another namespace$/, () => ({ code: 'other-namespace' })],
  [
    /^allocation (\w+) of job "(.*)"(, which is stopping)?$/s,
    (allocId, jobId, stopping) => ({ code: 'allocation', allocId, jobId, stopping: stopping !== '' }),
  ],
];

const closed = (state: 'down' | 'draining' | 'revoked' | 'ineligible'): Reader<Reason> => [
  new RegExp(`^(nodes? .*) (?:is|are) ${state}$`, 's'),
  (nodes) => ({ code: 'closed', state, nodes: nodeNames(nodes) }),
];

const REASONS: Reader<Reason>[] = [
  [/^no node has joined the cluster$/, () => ({ code: 'no-nodes' })],
  [
    /^no node is in the pool "(.*)"; there are nodes in (.*)$/s,
    (pool, others) => ({ code: 'empty-pool', pool, others: excerpt(others) }),
  ],
  [
    /^no node is in the datacenters (.*); there are nodes in (.*)$/s,
    (names, others) => ({ code: 'empty-datacenters', datacenters: names.split(', '), others: excerpt(others) }),
  ],
  ...(['down', 'draining', 'revoked', 'ineligible'] as const).map(closed),
  [/^its node has just left the cluster$/, () => ({ code: 'node-left' })],
  [
    /^the constraint (.*?) excludes (\d+) nodes?(, where \$\{.*)?$/s,
    (constraint, count, found) => ({
      code: 'constraint',
      constraint,
      excluded: Number(count),
      found: foundValues(found),
    }),
  ],
  [
    /^distinct_hosts excludes (\d+) nodes?, which already run this job$/,
    (count) => ({ code: 'distinct-hosts', excluded: Number(count) }),
  ],
  [
    /^distinct_property: (.*) excludes (\d+) nodes?, where .* already has (\d+) allocations?$/s,
    (attribute, count, limit) => ({
      code: 'distinct-property',
      attribute,
      limit: Number(limit),
      excluded: Number(count),
    }),
  ],
  [
    /^the driver (.*?) is not available on (nodes? .*?)(?: \((.*)\))?$/s,
    (driver, nodes, causes) => ({ code: 'driver', driver, nodes: nodeNames(nodes), causes: excerpt(causes) }),
  ],
  [
    /^there is no (writable )?host volume "(.*)" on (nodes? .*)$/s,
    (writable, volume, nodes) => ({ code: 'host-volume', volume, writable: writable !== '', nodes: nodeNames(nodes) }),
  ],
  [
    /^there is no host network "(.*)" on (nodes? .*)$/s,
    (network, nodes) => ({ code: 'host-network', network, nodes: nodeNames(nodes) }),
  ],
  [
    /^port (\d+) is reserved on (nodes? .*)$/s,
    (port, nodes) => ({ code: 'reserved-port', port: Number(port), nodes: nodeNames(nodes) }),
  ],
  [
    /^it needs (\d+) \w+ of (cpu|memory|disk); the nearest, node (.*), has \d+ free, (-?\d+) short$/s,
    (asked, resource, nearest, short) => ({
      code: 'resource',
      resource,
      asked: Number(asked),
      free: Number(asked) - Number(short),
      nearest,
    }),
  ],
  [/^too few cores are free on (nodes? .*)$/s, (nodes) => ({ code: 'cores', nodes: nodeNames(nodes) })],
  [
    /^too few dynamic ports are free on (nodes? .*) \(usable: (.*)\)$/s,
    (nodes, usable) => ({ code: 'dynamic-ports', nodes: nodeNames(nodes), usable: excerpt(usable) }),
  ],
  [
    /^port (\d+) on node (.*?) is held by (.*)$/s,
    (port, node, holder) => ({
      code: 'static-port',
      port: Number(port),
      node,
      holder: firstMatch(HOLDERS, holder) ?? { code: 'unknown' },
    }),
  ],
];

const RULES: Reader<RuleId>[] = [
  [/^distinct_hosts$/, () => ({ code: 'distinct-hosts', subject: '' })],
  [/^distinct_property: (.*)$/s, (subject) => ({ code: 'distinct-property', subject })],
  [/^missing drivers: (.*)$/s, (subject) => ({ code: 'driver', subject })],
  [/^missing compatible host volumes: (.*)$/s, (subject) => ({ code: 'host-volume', subject })],
  [/^missing host network "(.*)"$/s, (subject) => ({ code: 'host-network', subject })],
  [/^port (\d+) is reserved$/, (subject) => ({ code: 'reserved-port', subject })],
];

const SHORTAGES: Reader<ShortageId>[] = [
  [/^network: dynamic port/, () => ({ code: 'dynamic-ports' })],
  [/^network: reserved port collision (.*)$/s, (subject) => ({ code: 'static-port', subject })],
];

const counts = z.array(z.tuple([z.string(), z.int()]));
const OldEvaluation = z.looseObject({
  failures: z.array(z.looseObject({ filtered: counts, exhausted: counts, reasons: z.array(z.string()) })),
});

function reasonOf(text: string): Reason {
  const wasCut = text.includes('…');
  return (wasCut ? undefined : firstMatch(REASONS, text)) ?? { code: 'verbatim', text };
}

export const evaluationFromFormat1: Upgrade = (stored) => {
  const old = OldEvaluation.parse(stored);
  const failures = old.failures.map((failure) => ({
    ...failure,
    filtered: failure.filtered.map(([label, count]) => [
      firstMatch(RULES, label) ?? { code: 'constraint', subject: label },
      count,
    ]),
    exhausted: failure.exhausted.map(([label, count]) => [firstMatch(SHORTAGES, label) ?? { code: label }, count]),
    reasons: failure.reasons.map(reasonOf),
  }));
  return { ...old, failures };
};
