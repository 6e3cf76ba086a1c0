import { Webhook } from 'standardwebhooks';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { emptyOutbox } from '../../src/control/notifications/courier.ts';
import { incidentOf } from '../../src/model/incident.ts';
import { postWebhook } from '../../src/platform/webhook.ts';
import { getNotification } from '../../src/store/notifications.ts';
import { putUnsent } from '../../src/store/outbox.ts';
import { serve } from '../agent/real-node.ts';
import { refused } from '../api/api.ts';
import { HOUR, MINUTE } from '../control/fixtures.ts';
import { HOOK, listenedTo } from './listeners.ts';

async function withHook(options = {}) {
  const api = await listenedTo(options);
  const { Secret } = await api.ok('PUT /drover/v1/webhook', { URL: HOOK });
  const record = async (jobId = 'web') => {
    const incident = incidentOf(api.world.now, { type: 'launch.failed', namespace: 'default', jobId });
    await api.platform.table.write([putUnsent(incident)]);
    return incident;
  };
  const deliveries = async ({ id }) => (await api.get(`/drover/v1/notification/${id}`)).Deliveries;
  return { ...api, Secret, record, deliveries };
}

test('a webhook is signed so that the Standard Webhooks library takes it, and no changed body', async () => {
  const { ok, told, platform } = await listenedTo({ startAt: Date.now() });
  const received = [];
  const { url } = await serve(({ headers, url }, body, response) => {
    received.push({ headers, url, body });
    response.writeHead(204).end();
  });
  platform.postWebhook = postWebhook;
  const { Secret } = await ok('PUT /drover/v1/webhook', { URL: `${url}/in?key=1` });
  const incident = incidentOf(Date.now(), { type: 'launch.failed', namespace: 'default', jobId: '<!channel> é' });
  await platform.table.write([putUnsent(incident)]);
  await told();
  const [{ headers, body, url: path }] = received;
  expect([path, headers['webhook-id']]).toEqual(['/in?key=1', incident.id]);
  expect(new Webhook(Secret).verify(body, headers)).toMatchObject({
    type: 'launch.failed',
    text: '[dev] Launch "&lt;!channel&gt; é" failed.',
    data: { id: incident.id, jobId: '<!channel> é' },
  });
  expect(() => new Webhook(Secret).verify(`${body} `, headers)).toThrow('No matching signature');
});

test('a post follows no redirect, and waits for no body', async () => {
  const paths = [];
  const { url } = await serve((request, _, response) => {
    paths.push(request.url);
    response.writeHead(request.url === '/moved' ? 307 : 200, { location: '/elsewhere' }).write('never ends');
  });
  const post = (path) => postWebhook({ url: url + path, headers: {}, body: '{}' });
  expect([await post('/moved'), await post('/slow')]).toEqual([{ status: 307 }, { status: 200 }]);
  expect(paths).toEqual(['/moved', '/slow']);
});

describe('a delivery', () => {
  test('that fails is tried again with its ID, ever more slowly, and the other channel is not', async () => {
    const { record, deliveries, hook, events, world, get } = await withHook();
    hook.status = 503;
    const incident = await record();
    await world.pass(3 * MINUTE);
    expect(await deliveries(incident)).toMatchObject([
      { Channel: 'eventbridge', State: 'delivered', Attempts: 1 },
      { Channel: 'webhook', State: 'pending', Attempts: 4, Error: 'it answered 503' },
    ]);
    expect(await get('/drover/v1/notifications?undelivered=true')).toHaveLength(1);
    hook.status = 200;
    await world.pass(10 * MINUTE);
    expect(hook.posts.slice(1).map(({ at }, before) => (at - hook.posts[before].at) / 1000)).toEqual([10, 30, 90, 270]);
    expect(new Set(hook.posts.map(({ headers, body }) => headers['webhook-id'] + body)).size).toBe(1);
    expect([events.length, await get('/drover/v1/notifications?undelivered=true')]).toEqual([1, []]);
  });

  test('is given up after a day, and forgotten after a month', async () => {
    const { record, deliveries, hook, world, told, platform, get } = await withHook();
    platform.bus.mishap = () => 'ThrottlingException';
    const incident = await record();
    await told();
    await world.outage(23 * HOUR);
    expect((await deliveries(incident))[0]).toMatchObject({ State: 'pending', Attempts: 2 });
    for (const _ of [1, 2]) await world.outage(HOUR + MINUTE);
    const refusal = 'it refused the event (ThrottlingException)';
    expect([(await deliveries(incident))[0], hook.posts.length]).toMatchObject([
      { State: 'failed', Attempts: 3, Error: refusal },
      1,
    ]);
    await world.outage(30 * 24 * HOUR);
    expect(await get('/drover/v1/notifications')).toEqual([]);
    await record('later');
    await told();
    expect(await getNotification(platform, incident.id)).toBeUndefined();
  });

  test('is made by the repair sweep if its stream record is lost, and not again if it is recorded twice', async () => {
    const { record, told, world, platform, hook } = await withHook();
    const incident = await record();
    await platform.stream.acknowledge(platform.stream.take(1000));
    expect(await told()).toEqual([]);
    await world.pass(2 * MINUTE);
    await platform.table.write([putUnsent(incident)]);
    expect([await told(), hook.posts.length]).toEqual([['launch.failed'], 1]);
  });

  test('goes to the address that is set by then, or ends with the webhook', async () => {
    const { record, deliveries, hook, world, ok } = await withHook();
    hook.status = 404;
    const incident = await record();
    await world.pass(5000);
    await ok('PUT /drover/v1/webhook', { URL: 'https://example.com/new' });
    await world.pass(10_000);
    await ok('DELETE /drover/v1/webhook');
    await world.pass(2 * MINUTE);
    expect(hook.posts.map(({ url }) => url)).toEqual([HOOK, 'https://example.com/new']);
    expect((await deliveries(incident))[1]).toMatchObject({ State: 'failed', Error: 'it was deleted' });
  });

  test('to a receiver that hangs holds one worker, however many are called, while jobs are placed', async () => {
    const { record, platform, world, run } = await withHook();
    const node = await world.addNode();
    const answers = [];
    platform.postWebhook = () => new Promise((answer) => answers.push(answer));
    onTestFinished(() => answers.map((answer) => answer({ status: 200 })));
    for (const id of ['a', 'b', 'c']) await record(id);
    const courier = emptyOutbox(platform, 0);
    await vi.waitFor(() => expect(answers).toHaveLength(3));
    await Promise.all([1, 2, 3].map(() => emptyOutbox({ ...platform }, 0)));
    await run('web');
    expect([node.running.length, answers.length]).toEqual([1, 3]);
    for (const answer of answers) answer({ status: 200 });
    await courier;
  });

  test('goes without an explanation that keeps failing, and holds up no other meanwhile', async () => {
    const { record, platform, world, told, events } = await withHook();
    const query = platform.table.query.bind(platform.table);
    const spy = vi.spyOn(platform.table, 'query');
    spy.mockImplementation((asked) =>
      asked.partition.endsWith('#poison') ? Promise.reject(new Error('no')) : query(asked),
    );
    for (const id of ['poison', 'web']) await record(id);
    await told();
    expect(events.map(({ jobId }) => jobId)).toEqual(['web']);
    await world.pass(15_000);
    expect(events.map(({ jobId }) => jobId)).toEqual(['web', 'poison']);
  });
});

describe('the webhook', () => {
  test('is in no row, log or reply as plain text, and outlasts its data key', async () => {
    const api = await withHook();
    const write = vi.spyOn(api.platform.table, 'write');
    await api.ok('PUT /drover/v1/webhook', { URL: HOOK, Secret: api.Secret });
    api.hook.status = 500;
    const [{ KeyID }] = await api.get('/v1/operator/keyring/keys');
    await api.ok('PUT /v1/operator/keyring/rotate');
    expect(await api.send(`DELETE /v1/operator/keyring/key/${KeyID}`)).toEqual(refused(400, 'encrypts the webhook'));
    await api.ok('PUT /v1/operator/keyring/rotate?full=true');
    await api.world.pass(2 * MINUTE);
    await api.ok(`DELETE /v1/operator/keyring/key/${KeyID}`);
    await api.ok('PUT /drover/v1/notifications/test');
    expect([await api.told(), api.hook.posts[0].url]).toEqual([['test'], HOOK]);
    const replies = [await api.get('/drover/v1/webhook'), await api.get('/drover/v1/notifications')];
    expect(replies).toMatchObject([
      { Origin: 'https://hooks.example.com' },
      [{ Deliveries: [{}, { State: 'failed' }] }],
    ]);
    const seen = JSON.stringify([write.mock.calls, api.logged, replies, api.events]);
    expect([seen.includes('hunter2'), seen.includes(api.Secret)]).toEqual([false, false]);
  });

  test.each([
    ['embedded', { URL: 'http://example.com/hunter2' }, 'expected https://'],
    ['embedded', { URL: 'ftp://127.0.0.1/hunter2' }, 'expected https://'],
    ['embedded', { URL: 'example.com/hunter2' }, 'expected an address'],
    ['embedded', { URL: 'https://a:%zz@example.com/hunter2' }, '%25'],
    ['embedded', { URL: HOOK + 'x'.repeat(2048) }, 'over 2048'],
    ['embedded', { URL: HOOK, Secret: 'hunter2' }, 'Secret: expected whsec_'],
    ['embedded', {}, 'URL: it is missing'],
    ['aws', { URL: 'http://127.0.0.1/hunter2' }, 'loopback'],
    ['aws', { URL: 'https://2130706433/hunter2' }, 'loopback'],
    ['aws', { URL: 'https://[::1]/hunter2' }, 'loopback'],
  ])('is refused on %s (%#), in words that do not quote it', async (kind, body, cause) => {
    const { send, platform } = await listenedTo();
    platform.settings.platform = kind;
    const reply = await send('PUT /drover/v1/webhook', body);
    expect(reply).toEqual(refused(400, cause));
    expect([reply.text.includes('hunter2'), (await send('GET /drover/v1/webhook')).status]).toEqual([false, 404]);
  });
});
