import { describe, expect, it } from 'vitest';
import { StopReason } from '../../src/model/allocation.ts';
import { Deployment } from '../../src/model/deployment.ts';
import { Evaluation } from '../../src/model/evaluation.ts';
import { Node } from '../../src/model/node.ts';
import { packedRecord } from '../../src/store/core/record.ts';
import {
  allocationFromFormat1,
  deploymentFromFormat1,
  nodeFromFormat1,
  withTemplateWait,
} from '../../src/store/upgrades/format-1.ts';
import { evaluationFromFormat1 } from '../../src/store/upgrades/format-1-failures.ts';
import { wordDeployment } from '../../src/wording/deployments.ts';
import { wordNodeEvent } from '../../src/wording/node-events.ts';
import { ruleLabel, shortageLabel, wordReason } from '../../src/wording/placement.ts';
import { wordStopReason } from '../../src/wording/stop-reasons.ts';

const packed = (kind, schema, upgrade, old) =>
  packedRecord(kind, schema, [upgrade]).read({ pk: 'p', sk: 's', kind, format: 1, data: JSON.stringify(old) });

const failureOf = (parts) => {
  const failure = {
    group: 'g',
    count: 1,
    nodesInPool: 1,
    available: [],
    evaluated: 1,
    filtered: [],
    exhausted: [],
    reasons: [],
  };
  return packed('evaluation', Evaluation.pick({ failures: true }), evaluationFromFormat1, {
    failures: [{ ...failure, ...parts }],
  }).failures[0];
};

describe('a sentence of format 1 becomes a code that is worded as before', () => {
  it.each([
    ['no-nodes', 'no node has joined the cluster'],
    ['empty-pool', 'no node is in the pool "gpu"; there are nodes in a, b, c and 2 more'],
    ['empty-datacenters', 'no node is in the datacenters moon, m*; there are nodes in dc1'],
    ['closed', 'node n0 is down'],
    ['closed', 'nodes n0, n1 are draining'],
    ['closed', 'nodes a, b, c and 40 more are ineligible'],
    ['node-left', 'its node has just left the cluster'],
    ['constraint', 'the constraint a = b excludes 1 node'],
    ['constraint', 'the constraint ${meta.rack} = r9 excludes 3 nodes, where ${meta.rack} is "r1", "x, y", not set'],
    [
      'constraint',
      'the constraint ${meta.a} = ${meta.b} excludes 9 nodes, where ${meta.a} is not set, where ${meta.b} is "1", "2", "3" and 6 more',
    ],
    ['distinct-hosts', 'distinct_hosts excludes 2 nodes, which already run this job'],
    [
      'distinct-property',
      'distinct_property: ${meta.rack} excludes 1 node, where the attribute is not set, or its value already has 2 allocations',
    ],
    ['driver', 'the driver docker is not available on nodes a, b'],
    ['driver', 'the driver docker is not available on node a (cannot connect (ENOENT), is it running?)'],
    ['host-volume', 'there is no writable host volume "data" on node a'],
    ['host-network', 'there is no host network "public" on nodes a, b'],
    ['reserved-port', 'port 22 is reserved on node a'],
    ['reserved-port', 'port 22 is reserved on node a, b'],
    ['resource', 'it needs 600 MiB of memory; the nearest, node a, has 400 free, 200 short'],
    ['resource', 'it needs 100 MHz of cpu; the nearest, node a, has 0 free, 400 short'],
    ['cores', 'too few cores are free on node a'],
    ['dynamic-ports', 'too few dynamic ports are free on node a (usable: 20000-20001,20005)'],
    ['static-port', 'port 80 on node a is held by another allocation'],
    ['static-port', 'port 80 on node a is held by a job in another namespace'],
    ['static-port', 'port 80 on node a is held by allocation 0a1b2c3d of job "web", which is stopping'],
    ['verbatim', 'the constraint aaaa…des 1 node'],
  ])('%s: %s', (code, sentence) => {
    const [reason] = failureOf({ reasons: [sentence] }).reasons;
    expect([reason.code, wordReason(reason)]).toEqual([code, sentence]);
  });

  it('the labels of placement metrics', () => {
    const rules = [
      '${attr.a} = b',
      'distinct_hosts',
      'distinct_property: ${meta.a}',
      'missing drivers: docker',
      'missing compatible host volumes: v',
      'missing host network "n"',
      'port 22 is reserved',
    ];
    const shortages = [
      'cpu',
      'memory',
      'disk',
      'cores',
      'network: dynamic port selection failed',
      'network: reserved port collision http=80',
    ];
    const counted = (labels) => labels.map((label) => [label, 1]);
    const { filtered, exhausted } = failureOf({ filtered: counted(rules), exhausted: counted(shortages) });
    expect(filtered.map(([rule]) => ruleLabel(rule))).toEqual(rules);
    expect(new Set(filtered.map(([{ code }]) => code)).size).toBe(rules.length);
    expect(exhausted.map(([shortage]) => shortageLabel(shortage))).toEqual(shortages);
  });

  it.each([
    ['paused', 'Deployment is paused'],
    ['running', 'Deployment is running'],
    ['successful', 'Deployment completed successfully'],
    ['cancelled', 'Cancelled because job is stopped'],
    ['cancelled', 'Cancelled due to newer version of job'],
    ['failed', 'Failed due to unhealthy allocations'],
    ['failed', 'Failed due to progress deadline - no stable job version to auto revert to'],
    [
      'failed',
      'Failed due to progress deadline - not rolling back to stable job version 12 as current job has same specification',
    ],
    ['failed', 'Deployment marked as failed - rolling back to job version 3', 3],
  ])('%s: %s', (status, description, revertTo = undefined) => {
    const schema = Deployment.pick({ status: true, cause: true, noRevert: true, revertTo: true, groups: true });
    expect(
      wordDeployment(
        packed('deployment', schema, deploymentFromFormat1, { status, description, revertTo, groups: [] }),
      ),
    ).toBe(description);
  });

  it.each([
    'the job was stopped',
    'the job was purged',
    'the job no longer needs it',
    'it is being replaced by a newer version',
    'an operator stopped it',
    'its node is draining',
    "its node no longer meets the job's constraints",
    'its deployment ended without promoting it',
    'another allocation runs in its place',
    'its node was down for longer than lost_after',
    'allocation 0a1b2c3d, of a higher priority, preempted it',
  ])('stopped because %s', (stopReason) => {
    const upgraded = allocationFromFormat1({ stopReason, preemptedBy: '0a1b2c3d-0000' });
    expect(StopReason.options).toContain(upgraded.stopReason);
    expect(wordStopReason(upgraded)).toBe(stopReason);
    // A row keeps its format when a later release updates one attribute.
    expect(allocationFromFormat1(upgraded)).toEqual(upgraded);
  });

  it("a node's events, and the drain that a Spot notice asked for", () => {
    const messages = [
      'Node registered',
      'Node heartbeat missed',
      'Node reregistered by heartbeat',
      'Node marked as eligible for scheduling',
      'Node marked as ineligible for scheduling',
      "Node's secret revoked",
      'Node drain strategy set',
      'Node drain strategy updated',
      'Node drain complete',
      'Node drain canceled',
      'Node purged',
      'Node collected',
      'Node retired after 24 hours down',
      'EC2 instance terminated',
    ];
    const lastDrain = {
      startedAt: 0,
      updatedAt: 0,
      status: 'complete',
      meta: [['message', 'Spot notice: terminate at noon']],
    };
    const old = { events: messages.map((message) => ({ at: 1, subsystem: 'any', message })), lastDrain };
    const node = packed('node', Node.pick({ events: true, lastDrain: true }), nodeFromFormat1, old);
    expect(node.events.map((event) => wordNodeEvent(event).message)).toEqual(messages);
    expect(node.lastDrain.byAgent).toBe(true);
  });

  it.each([
    ['Template a waits for variable app/db, which does not exist', { code: 'missing-variable', path: 'app/db' }],
    ['Template a waits for access to variable app/db: no policy', { code: 'denied' }],
    ['Template a waits for service web', { code: 'other' }],
    ['waiting for task "init" to finish', undefined],
  ])('%s', (waiting, wait) => expect(withTemplateWait({ waiting }).templateWait).toEqual(wait));
});

it('a row from a later release is refused by its format', () => {
  const row = { pk: 'p', sk: 's', kind: 'node', format: 3, data: '{}' };
  expect(() => packedRecord('node', Node, [nodeFromFormat1]).read(row)).toThrow(
    'has format 3, and this release reads up to 2',
  );
});
