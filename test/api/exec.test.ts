import { describe, expect, test, vi } from 'vitest';
import { deleteToken } from '../../src/control/access/tokens.ts';
import { admitConnection, passOn } from '../../src/control/exec/switchboard.ts';
import { sweepExpired } from '../../src/control/history/expiry.ts';
import { recordAnswer } from '../../src/control/relay/relay.ts';
import { UNDECLARED_CAPABILITIES } from '../../src/model/capabilities.ts';
import { sha256 } from '../../src/model/digest.ts';
import { Contended } from '../../src/platform/table.ts';
import { nodePartition } from '../../src/store/core/keys.ts';
import { requestsAmong } from '../../src/store/requests.ts';
import { apiForTest, refused } from './api.ts';

const HOUR_MS = 3_600_000;
const RELOAD = { Name: 'reload', Command: 'kill', Args: ['-HUP', '1'] };
const CONFIGS = { raw_exec: { command: 'x' }, exec: { command: 'x' }, docker: { image: 'x' } };

/** One allocation, on a node that agrees to every session. `orders` are those that it was sent. */
async function withTask(driver = 'docker') {
  const api = await apiForTest({ acl: true });
  const { platform, world } = api;
  platform.settings.relayUrl = 'ws://127.0.0.1:1/exec';
  const node = await world.addNode();
  node.fingerprint.drivers = [{ ...node.fingerprint.drivers[0], name: driver }];
  await node.sync();
  const run = (Actions) =>
    api.run('web', {
      Tasks: [{ Name: 't', Driver: driver, Config: CONFIGS[driver], LogConfig: { Disabled: true }, Actions }],
    });
  await run([RELOAD]);
  const { allocId } = node.running[0];
  const orders = [];
  async function open(body = {}, sending = {}) {
    api.meanwhile(async () => {
      for (const { id, action } of requestsAmong(
        (await platform.table.query({ partition: nodePartition(node.id) })).items,
      )) {
        orders.push(action);
        await recordAnswer(platform, node.id, { requestId: id, outcome: { ok: true, result: null } });
      }
    });
    return api.send(`PUT /drover/v1/allocation/${allocId}/exec`, { Task: 't', Command: ['sh'], ...body }, sending);
  }
  const audit = () => api.get(SESSIONS);
  return { ...api, node, allocId, orders, open, audit, run };
}

const SESSIONS = `/drover/v1/audit?filter=${encodeURIComponent('Action matches "^allocation"')}`;

const capable = (...capabilities) => `namespace "default" { capabilities = ${JSON.stringify(capabilities)} }`;

describe('opening a session', () => {
  test.each([
    ['docker', capable('alloc-exec'), 200],
    ['exec', 'namespace "default" { policy = "write" }', 200],
    ['docker', 'namespace "default" { policy = "read" }', 403],
    ['docker', 'namespace "other" { policy = "write" }', 403],
    ['raw_exec', 'namespace "default" { policy = "write" }', 403],
    ['raw_exec', capable('alloc-node-exec'), 403],
    ['raw_exec', capable('alloc-exec', 'alloc-node-exec'), 200],
  ])('under %s with %s is a %i, for a command or an action', async (driver, rules, status) => {
    const { open, tokenWith, orders, audit } = await withTask(driver);
    const token = await tokenWith(rules);
    for (const body of [{}, { Command: [], Action: 'reload' }])
      expect((await open(body, { token })).status).toBe(status);
    const made = status === 200 ? 2 : 0;
    expect([orders.length, (await audit()).length]).toEqual([made, made]);
  });

  test.each([
    [{ Task: 'nope' }, 'unknown task name "nope"; there is t'],
    [{ Command: [] }, 'Command: it is missing'],
    [{ Command: ['a\0'] }, 'NUL'],
    [{ Command: ['sh', 'x'.repeat(70_000)] }, 'over 64 KiB'],
    [{ Action: 'reload' }, 'not both'],
    [{ Command: [], Action: 'nope' }, 'action nope not found in task t'],
    [{ Command: [], Action: 'reload', JobID: 'other' }, 'is not of job "other"'],
  ])('is refused for bad input (%#)', async (body, cause) => {
    expect(await (await withTask()).open(body)).toEqual(refused(400, cause));
  });

  test('names an agent that is too old, and a cluster that has no relay', async () => {
    const { open, node, platform, audit } = await withTask();
    node.fingerprint.capabilities = UNDECLARED_CAPABILITIES;
    await node.sync();
    expect(await open()).toEqual(refused(400, 'is too old to run a command in a task; upgrade it'));
    platform.settings.relayUrl = undefined;
    expect(await open()).toEqual(refused(400, 'remote exec turned off'));
    expect(await audit()).toEqual([]);
  });

  test('an action is changed without a restart, and runs as it now is', async () => {
    const { open, run, orders, get, node } = await withTask();
    await run([{ ...RELOAD, Args: ['-USR1', '1'] }]);
    await open({ Command: [], Action: 'reload' });
    expect([node.starts, orders[0].command]).toEqual([1, ['kill', '-USR1', '1']]);
    expect(await get('/v1/job/web/actions')).toMatchObject([{ Name: 'reload', Args: ['-USR1', '1'], TaskName: 't' }]);
    await expect(run([RELOAD, RELOAD])).rejects.toThrow('already a task action named "reload"');
    await expect(run([{ ...RELOAD, Name: 'a b' }])).rejects.toThrow('letters, digits and dashes');
  });
});

describe('a token that is deleted', () => {
  async function withToken() {
    const api = await withTask();
    const token = await api.tokenWith(capable('alloc-exec'));
    const { AccessorID } = await api.get('/v1/acl/token/self', { token });
    return { ...api, token, accessorId: AccessorID };
  }

  test("ends its sessions, and nobody else's", async () => {
    const { open, token, accessorId, platform, orders, ok } = await withToken();
    const sessions = [];
    for (const [name, sending] of Object.entries({ revoked: { token }, other: {} })) {
      const { SessionID: session, Ticket } = (await open({}, sending)).json;
      for (const [end, tickets] of Object.entries({ client: Ticket, agent: orders.at(-1).relay.ticket }))
        await admitConnection(platform, `${name} ${end}`, { session, tickets, next: sha256(end) });
      sessions.push({ name, session });
    }
    const post = vi.spyOn(platform.sockets, 'post');
    async function reached() {
      post.mockClear();
      for (const { name, session } of sessions) await passOn(platform, `${name} client`, JSON.stringify({ session }));
      return post.mock.calls.map(([connection]) => connection);
    }
    expect(await reached()).toEqual(['revoked agent', 'other agent']);
    await ok(`DELETE /v1/acl/token/${accessorId}`);
    expect(await reached()).toEqual(['other agent']);
    const again = { session: sessions[0].session, tickets: 'client', next: sha256('later') };
    expect(await admitConnection(platform, 'again', again)).toBe(false);
  });

  test('just before its session is written gets no ticket', async () => {
    const { open, token, accessorId, platform } = await withToken();
    const write = platform.table.write.bind(platform.table);
    vi.spyOn(platform.table, 'write').mockImplementationOnce(async (operations) => {
      await deleteToken({ platform }, accessorId);
      return write(operations);
    });
    expect(await open({}, { token })).toEqual(refused(403, 'ACL token not found'));
  });
});

describe('the audit', () => {
  test("names the token and the program, and holds no argument, ticket or token's secret", async () => {
    const { open, audit, allocId, logged, secrets, orders, node } = await withTask();
    const { Ticket } = (await open({ Command: ['psql', '--password=hunter2'], Tty: true })).json;
    const entries = await audit();
    expect(entries).toMatchObject([
      {
        Actor: { Name: 'Management token of the deployment' },
        Action: 'allocation.exec',
        Subject: {
          namespace: 'default',
          jobId: 'web',
          allocId,
          nodeId: node.id,
          task: 't',
          program: 'psql',
          tty: true,
        },
      },
    ]);
    for (const secret of ['hunter2', Ticket, orders[0].relay.ticket, secrets.managementToken])
      expect(JSON.stringify([entries, logged])).not.toContain(secret);
  });

  test('is written in the transaction of the request, once, however often that is tried', async () => {
    const { open, audit, platform } = await withTask();
    const write = vi.spyOn(platform.table, 'write').mockRejectedValueOnce(new Contended('conflict'));
    await open();
    const kinds = write.mock.calls.map(([operations]) => operations.map(({ item }) => item?.kind));
    expect(kinds.filter((each) => each.includes('request'))).toEqual(
      Array(2).fill(['exec-session', 'request', 'audit']),
    );
    expect(await audit()).toHaveLength(1);
  });

  test('comes newest first in pages, by namespace and time, and goes after 90 days', async () => {
    const { open, pages, platform, get, audit } = await withTask();
    const programs = ['a', 'b', 'c', 'd', 'e', 'f', 'g'];
    for (const program of programs) await open({ Command: [program] });
    const listed = (await pages(`${SESSIONS}&per_page=2`)).flat();
    expect(listed.map(({ Subject }) => Subject.program)).toEqual(programs.toReversed());
    expect(await get(`/drover/v1/audit?since=${listed[1].Time}`)).toHaveLength(2);
    expect(await get('/drover/v1/audit?namespace=other')).toEqual([]);

    const stored = async () => {
      const partitions = ['exec-sessions', ...[0, 1, 2, 3].map((shard) => `audit#${shard}`)];
      return (await Promise.all(partitions.map((partition) => platform.table.query({ partition })))).flatMap(
        ({ items }) => items,
      );
    };
    const nextHour = Math.ceil(platform.clock.now() / HOUR_MS) * HOUR_MS;
    const now = vi.spyOn(platform.clock, 'now');
    for (const [days, shown, rows] of [
      [0, 7, 15],
      [2, 7, 8],
      [90, 0, 0],
    ]) {
      now.mockReturnValue(nextHour + days * 24 * HOUR_MS);
      expect(await audit()).toHaveLength(shown);
      await sweepExpired(platform);
      expect(await stored()).toHaveLength(rows);
    }
  });
});

describe('the relay', () => {
  async function invited() {
    const api = await withTask();
    const { SessionID: session, Ticket } = (await api.open()).json;
    const dial = (id, tickets, next = `after ${id}`) =>
      admitConnection(api.platform, id, { session, tickets, next: sha256(next) });
    return { ...api, session, dial, ofClient: Ticket, ofAgent: api.orders[0].relay.ticket };
  }

  test('lets in only one of two that race with a ticket', async () => {
    const { dial, ofClient } = await invited();
    expect((await Promise.all([dial('one', ofClient), dial('two', ofClient)])).sort()).toEqual([false, true]);
  });

  test('takes a first ticket for a minute, and nothing after a day', async () => {
    const { dial, ofClient, ofAgent, platform, session } = await invited();
    const began = platform.clock.now();
    await dial('agent', ofAgent);
    const now = vi.spyOn(platform.clock, 'now').mockReturnValue(began + 61_000);
    expect([await dial('client', ofClient), await dial('again', 'after agent')]).toEqual([false, true]);
    now.mockReturnValue(began + 25 * HOUR_MS);
    expect(await dial('late', 'after again')).toBe(false);
    const post = vi.spyOn(platform.sockets, 'post');
    await passOn(platform, 'again', JSON.stringify({ session }));
    expect(post).not.toHaveBeenCalled();
  });
});
