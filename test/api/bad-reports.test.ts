import { createHash } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { Outbox } from '../../src/agent/sync/outbox.ts';
import { Watches } from '../../src/agent/sync/watches.ts';
import { Report } from '../../src/model/report.ts';
import { GATEWAY } from '../../src/platform/topology.ts';
import { AGENT_ROUTES } from '../../src/protocol/sync.ts';
import { apiForTest } from './api.ts';

/** Text that does not compress. */
const noise = (length, seed = '') =>
  createHash('shake256', { outputLength: length }).update(`${seed}`).digest('base64').slice(0, length);
const times = (length, make) => Array.from({ length }, (_, at) => make(at));

const TASK = { name: 't', state: 'running', failed: false, restarts: 0, events: [] };
const SERVICE = { id: 's', name: 's', address: '127.0.0.1', port: 80, tags: [], meta: {}, passing: true };
const CHECK = { id: 'c', name: 'c', service: 's', status: 'success', mode: 'healthiness', output: '', at: 1 };
const reportOf = (allocId, patch) => ({
  allocId,
  status: 'running',
  tasks: [TASK],
  checks: [],
  services: [],
  ...patch,
});

const NEVER_ACCEPTABLE = {
  'a service with no name': { services: [{ ...SERVICE, name: '' }] },
  'a service whose name is too long': { services: [{ ...SERVICE, name: 'n'.repeat(300) }] },
  'more service names than a release can delete': { services: times(98, (at) => ({ ...SERVICE, name: `s${at}` })) },
  'a service larger than a row': { services: [{ ...SERVICE, tags: [noise(700_000)] }] },
  'checks larger than a row': { checks: times(700, (at) => ({ ...CHECK, output: noise(1000, at) })) },
  'an event that is too long': { tasks: [{ ...TASK, events: [{ type: 'Driver', at: 1, message: noise(3000) }] }] },
  'a task in a state that is not known': { tasks: [{ ...TASK, state: 'paused' }] },
  'a number that the table cannot hold': { tasks: [{ ...TASK, startedAt: 1e300 }] },
};

async function nodeWithTwo() {
  const api = await apiForTest();
  const agent = await api.world.addNode();
  await api.run('web', { Count: 2 });
  agent.silent = true;
  const sync = (body) => {
    const request = {
      protocol: 1,
      nodeId: agent.id,
      sequence: ++agent.sequence,
      reports: [],
      more: false,
      watches: [],
    };
    return api.send(`POST ${AGENT_ROUTES.sync}`, { ...request, ...body }, { token: agent.secret });
  };
  const [bad, good] = agent.running.map(({ allocId }) => allocId);
  const stored = async (id) => (await api.world.view('web')).allocations.find((each) => each.id === id);
  return { api, agent, sync, bad, good, stored };
}

describe('a sync succeeds, and records the rest, despite', () => {
  test.each(Object.entries(NEVER_ACCEPTABLE))('%s', async (_, patch) => {
    const { sync, bad, good, stored } = await nodeWithTwo();
    const reply = await sync({ reports: [reportOf(bad, patch), reportOf(good, { description: 'fine' })] });
    expect([reply.status, reply.json?.assignments.length]).toEqual([200, 2]);
    expect((await stored(bad)).report).toMatchObject({ status: 'running' });
    expect((await stored(bad)).report.description).toContain('was left out');
    expect((await stored(good)).report.description).toBe('fine');

    const ends = [reportOf(bad, { ...patch, status: 'failed' }), reportOf(good, { status: 'failed' })];
    expect((await sync({ reports: ends })).json.assignments).toEqual([]);
    expect((await stored(good)).report.tasks).toHaveLength(1);
  });

  test.each([
    ['a status that is not known', ({ bad }) => ({ reports: [reportOf(bad, { status: 'paused' })] })],
    ['a watch that cannot be read', () => ({ watches: [{ id: '1', lookup: { kind: 'weather' } }] })],
    ['a fingerprint that cannot be read', ({ agent }) => ({ fingerprint: { ...agent.fingerprint, networks: [] } })],
    [
      'a fingerprint larger than a row',
      ({ agent }) => ({ fingerprint: { ...agent.fingerprint, meta: { a: noise(7e5) } } }),
    ],
    ['a long reason for a drain', () => ({ drain: { deadlineMs: 60_000, reason: 'r'.repeat(300) } })],
  ])('%s', async (_, partOf) => {
    const node = await nodeWithTwo();
    const { reports = [], ...rest } = partOf(node);
    const reply = await node.sync({ ...rest, reports: [...reports, reportOf(node.good, { status: 'failed' })] });
    expect(reply.json?.assignments.map(({ allocId }) => allocId)).toEqual([node.bad]);
  });
});

test('a fault that may pass fails the sync, so that the agent sends its report again', async () => {
  const { api, sync, good } = await nodeWithTwo();
  api.platform.table.write = () => Promise.reject(new Error('the connection broke'));
  const { status } = await sync({ reports: [reportOf(good, { status: 'failed' })] });
  delete api.platform.table.write;
  expect(status).toBe(500);
});

test('an agent makes no sync that the gateway would refuse for its size', () => {
  const allocId = '00000000-0000-4000-8000-000000000000';
  const outbox = new Outbox();
  outbox.offer(reportOf(allocId, { services: [{ ...SERVICE, tags: ['x'.repeat(GATEWAY.payloadBytes)] }] }));
  const watches = new Watches(
    () => {},
    () => {},
  );
  for (let at = 0; at < 20_000; at++) watches.add(allocId, 't', { kind: 'service', name: 'n'.repeat(250) }, () => {});
  const { reports } = outbox.take();
  expect(Report.parse(reports[0]).description).toContain('too large to send');
  expect(JSON.stringify([reports, watches.list()]).length).toBeLessThan(GATEWAY.payloadBytes / 2);
});
