import { ONE_WRITER } from '../../src/store/heads.ts';
import { STILL_FITS } from '../../src/store/ledgers.ts';
import { WITHIN_QUOTA } from '../../src/store/quotas.ts';

const withoutCondition = (name) => (operations) =>
  operations.map((operation) => {
    const conditions = operation.conditions?.filter((condition) => condition.name !== name);
    return operation.kind === 'check' && conditions.length === 0 ? operation : { ...operation, conditions };
  });

/**
 * Each takes one safeguard out, and the simulation must notice. `write` and `reply` stand between the product and its
 * platform. `replace` names definitions by their files, and is given each to return another. Its functions are copied
 * into that file as text, so they can use nothing from this one.
 */
export const MUTANTS = {
  'the fence': {
    write: withoutCondition(ONE_WRITER),
    breaks: /one writer per job|no needless kill|no lost work|true numbers/,
  },
  'the fit condition': { write: withoutCondition(STILL_FITS), scenario: 'vacancy', breaks: /no double booking/ },
  'the condition of a quota': { write: withoutCondition(WITHIN_QUOTA), scenario: 'quotas', breaks: /passes a quota/ },
  'the count of what runs when a quota is given': {
    replace: { 'src/control/quotas/rebook.ts': { rebookJob: () => async () => {} } },
    scenario: 'quotas',
    breaks: /true numbers/,
  },
  'the line for a launch that runs again': {
    replace: {
      'src/control/scheduling/pass/seats.ts': { withinLimit: () => async (_platform, _committer, intent) => intent },
    },
    scenario: 'queues',
    breaks: /a queue keeps its limit/,
  },
  'the count of seats': {
    replace: {
      'src/store/queues.ts': {
        readSeats:
          (read) =>
          async (...args) =>
            (await read(...args)).slice(1),
      },
    },
    scenario: 'queues',
    breaks: /a queue keeps its limit/,
  },
  'the priority in a line': {
    replace: { 'src/store/queues.ts': { orderOf: (order) => (held) => order({ ...held, priority: 50 }) } },
    scenario: 'queues',
    breaks: /a queue keeps its order/,
  },
  'the order of groups': {
    replace: { 'src/scheduler/dependencies.ts': { heldGroups: () => () => new Set() } },
    scenario: 'dependencies',
    breaks: /work keeps its order/,
  },
  'the hold for other jobs': {
    replace: { 'src/control/dependencies/hold.ts': { holdFor: () => async () => undefined } },
    scenario: 'dependencies',
    breaks: /work keeps its order/,
  },
  'the word to an awaited job': {
    write: (operations) => operations.filter(({ item }) => item?.cause?.kind !== 'awaited'),
    scenario: 'dependencies',
    breaks: /no lost work|convergence/,
  },
  'the hold on a gang': {
    reply: ({ status, body }) => ({ status, body: body.replaceAll(/,"gang":\{[^}]*\}/g, '') }),
    scenario: 'gangs',
    breaks: /a gang starts whole/,
  },
  'the wait for the last gang': {
    replace: { 'src/scheduler/gang/formation.ts': { mayRun: () => () => false } },
    scenario: 'gangs',
    breaks: /gangs do not overlap/,
  },
  'the room that is kept for a gang': {
    replace: { 'src/scheduler/gang/reserved-room.ts': { yieldsToGangs: () => () => false } },
    scenario: 'starvation',
    breaks: /no gang starves/,
  },
  'the wait for a lost host': {
    replace: { 'src/control/volumes/reconcile.ts': { isGone: () => async () => true } },
    scenario: 'volumes',
    breaks: /a volume has one writer|a volume keeps its data/,
  },
  'the line for a volume': {
    replace: { 'src/model/volume-use.ts': { firstInLine: () => (uses) => uses } },
    scenario: 'volumes',
    breaks: /no double booking|no overlap|a volume has one writer/,
  },
  'the wait for exit': {
    reply: ({ status, body }) => ({ status, body: body.replaceAll(/"follows":\[[^\]]*\]/g, '"follows":[]') }),
    breaks: /no overlap|no double booking/,
  },
  'the renewal of tokens': {
    reply: ({ status, body }) => ({ status, body: body.replace(/,"lastsMs":\d+/, '') }),
    scenario: 'rollout',
    breaks: /convergence/,
  },
  'the blocked re-check': {
    write: (operations) =>
      operations.some(({ item }) => item?.kind === 'blocked')
        ? operations.filter(({ item }) => item?.cause?.kind !== 'again')
        : operations,
    scenario: 'vacancy',
    breaks: /no lost work/,
  },
  'the patience in an outage': {
    replace: {
      'src/control/nodes/outages.ts': { isSuspected: () => () => false },
      'src/scheduler/awaited-nodes.ts': { awaitedUntil: () => () => undefined },
    },
    scenario: 'fleet',
    breaks: /no needless kill/,
  },
  'the summons behind a lost ring': {
    replace: { 'src/store/host-rows.ts': { countSummons: () => async () => {} } },
    scenario: 'vacancy',
    breaks: /an order reaches its node/,
  },
  'the roll call': {
    replace: { 'src/control/nodes/roll-call.ts': { planRollCall: () => () => ({ unanswered: [], toCall: [] }) } },
    scenario: 'fleet',
    breaks: /no needless kill/,
  },
  'the right of way for orders': {
    replace: { 'src/control/scheduling/pass/give-way.ts': { isOrderWaiting: () => async () => false } },
    scenario: 'rush',
    breaks: /an order wins/,
  },
  'the look for an exit before a verdict': {
    replace: { 'src/agent/allocation/health.ts': { isExiting: () => () => false } },
    scenario: 'rollout',
    breaks: /nothing dead is healthy/,
  },
  'the limit on turns': {
    replace: { 'src/scheduler/roll.ts': { dueForTurn: (due) => (roll, most, asks) => due(roll, most + 1, asks) } },
    scenario: 'roll',
    breaks: /a changed secret rolls/,
  },
  'the deadline with nothing placed': {
    replace: {
      'src/scheduler/rollout.ts': {
        recounted:
          (recount) =>
          (...all) => {
            const deployment = recount(...all);
            const groups = deployment.groups.map((group) =>
              group.placed > 0 ? group : { ...group, requireProgressBy: undefined },
            );
            return { ...deployment, groups };
          },
      },
    },
    scenario: 'rollout',
    breaks: /the deployment of \w+ has not ended/,
  },
  'the wait for a replacement': {
    replace: { 'src/scheduler/reconcile/handover.ts': { hasTakenOver: () => () => true } },
    scenario: 'drains',
    breaks: /a drained service keeps its count/,
  },
  'the bar to an overlap': {
    replace: {
      'src/model/overlap.ts': { barToOverlap: () => (group) => (group.Migrate ? undefined : 'not-a-service') },
    },
    scenario: 'drains',
    breaks: /nothing stateful runs twice/,
  },
  'the wait for consumers': {
    replace: { 'src/model/discovery.ts': { laggardsOf: () => () => [] } },
    scenario: 'traffic',
    breaks: /no traffic to a stopping task/,
  },
  'the wait for a target to drain': {
    replace: {
      'src/control/discovery/bindings/target-group.ts': {
        progressOf: (progress) => (plan, instances) => ({ ...progress(plan, instances), holds: [] }),
      },
    },
    scenario: 'balanced',
    breaks: /no traffic to a stopping task/,
  },
  'the repair of drift': {
    replace: { 'src/control/discovery/bindings/prompts.ts': { lookOverBindings: () => async () => {} } },
    scenario: 'unbalanced',
    breaks: /the group has/,
  },
  'the condition on the event log': {
    replace: {
      'src/store/core/record.ts': {
        isNew: (isNew) => (name) => (name.includes('log') ? { name, attribute: '(none)', is: 'absent' } : isNew(name)),
      },
    },
    breaks: /every change is an event/,
  },
  'the allowance for skew in a lock': {
    replace: {
      'src/model/variable-lock.ts': {
        phaseOf: (phase) => (lock, at, now) => phase({ ...lock, ttl: lock.ttl / 2 }, at, now),
      },
    },
    scenario: 'locks',
    breaks: /a lock has one holder/,
  },
  'the refill after a failed deployment': {
    replace: {
      'src/scheduler/reconcile/group-update.ts': {
        GroupUpdate: (Update) =>
          class extends Update {
            get abandoned() {
              return false;
            }
          },
      },
    },
    scenario: 'rollout',
    breaks: /is short of allocations/,
  },
};
