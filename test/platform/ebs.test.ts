import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { describe, expect, it, onTestFinished } from 'vitest';
import { Ec2Ebs } from '../../src/platform/aws/ebs.ts';
import { AWS_VOLUME_DELAYS, EmbeddedEbs } from '../../src/platform/embedded/ebs.ts';
import { MemoryStore } from '../../src/platform/embedded/memory-store.ts';
import { MemoryMedia } from '../../src/platform/embedded/volume-media.ts';

const NEW = { token: 'one', name: 'data', zone: 'a', sizeGiB: 1 };

describe('the embedded EBS', () => {
  async function attached() {
    const world = { now: 0, staleness: 0 };
    const runtime = { clock: { now: () => world.now }, random: { fraction: () => world.staleness } };
    const [store, media] = [new MemoryStore(), new MemoryMedia()];
    const open = () => new EmbeddedEbs(store, media, runtime, AWS_VOLUME_DELAYS);
    const [ebs, host] = [open(), media.launch('i-1', 'a', 2)];
    const [{ id }, second, third] = await Promise.all(['1', '2', '3'].map((token) => ebs.create({ ...NEW, token })));
    expect(await ebs.attach(id, 'i-1', '/dev/xvdba')).toMatchObject({ code: 'wrong-state' });
    world.now += AWS_VOLUME_DELAYS.createMs * 2;
    await ebs.attach(id, 'i-1', '/dev/xvdba');
    async function after(ms, of = ebs) {
      world.now += ms;
      const { state, attachments } = await of.describe(id);
      return attachments[0]?.state ?? state;
    }
    return { world, ebs, open, host, id, others: [second.id, third.id], after };
  }

  it('takes time to attach, and may describe a volume as it was', async () => {
    const { world, after } = await attached();
    expect(await after(1000)).toBe('attaching');
    world.staleness = 0.9;
    expect(await after(0)).toBe('available');
    expect(await after(60_000)).toBe('attached');
  });

  it('does not finish a detachment while the volume is mounted, also across a restart, unless it is forced', async () => {
    const { ebs, open, host, id, after } = await attached();
    host.mounted.add(id);
    await ebs.detach(id, 'i-1');
    expect([await after(4000), await after(3_600_000, open())]).toEqual(['detaching', 'busy']);
    expect(await ebs.attach(id, 'i-1', '/dev/xvdbb')).toMatchObject({ code: 'in-use' });
    await ebs.detach(id, 'i-1', { force: true });
    expect([await after(1), host.devices.size]).toEqual(['available', 0]);
  });

  it('refuses a device name in use, one attachment too many, and a detachment that names another device', async () => {
    const { ebs, id, others } = await attached();
    expect(await ebs.attach(others[0], 'i-1', '/dev/xvdba')).toMatchObject({ code: 'device-in-use' });
    expect(await ebs.attach(others[0], 'i-1', '/dev/xvdbb')).toBeUndefined();
    expect(await ebs.attach(others[1], 'i-1', '/dev/xvdbc')).toMatchObject({ code: 'attachment-limit' });
    expect(await ebs.detach(id, 'i-1', { device: '/dev/xvdbb' })).toMatchObject({ code: 'not-attached' });
    expect(await ebs.detach(others[1], 'i-1')).toMatchObject({ code: 'wrong-state' });
  });

  it.each([{ sizeGiB: 0 }, { type: 'st1' }, { type: 'io2', sizeGiB: 4 }, { type: 'gp2', iops: 100 }, { iops: 4000 }])(
    'declines %j',
    async (odd) => expect((await attached()).ebs.create({ ...NEW, ...odd })).rejects.toMatchObject({ code: 'invalid' }),
  );
});

describe("the adapter, on EC2's errors that the emulator never gives", () => {
  async function refusing(code, message = 'no') {
    const calls = [];
    const server = createServer(async (request, response) => {
      calls.push(Object.fromEntries(new URLSearchParams(await text(request))));
      const error = `<Error><Code>${code}</Code><Message>${message}</Message></Error>`;
      response.writeHead(400).end(`<Response><Errors>${error}</Errors></Response>`);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close().closeAllConnections());
    const settings = {
      ...{ endpoint: `http://127.0.0.1:${server.address().port}`, region: 'us-east-1', maxAttempts: 1 },
      credentials: { accessKeyId: 'test', secretAccessKey: 'test' },
    };
    return { ebs: new Ec2Ebs(settings, 'Prod'), calls };
  }

  it.each([
    ['VolumeInUse', 'no', 'in-use'],
    ['IncorrectState', 'no', 'wrong-state'],
    ['InvalidVolume.ZoneMismatch', 'no', 'wrong-zone'],
    ['AttachmentLimitExceeded', 'no', 'attachment-limit'],
    ['InvalidParameterValue', 'Attachment point /dev/xvdba is already in use', 'device-in-use'],
  ])('takes %s for a refusal', async (name, message, code) =>
    expect(await (await refusing(name, message)).ebs.attach('vol-1', 'i-1', '/dev/xvdba')).toEqual({ code, message }),
  );

  it.each([
    ['RequestLimitExceeded', 'throttled'],
    ['UnauthorizedOperation', 'denied'],
    ['VolumeLimitExceeded', 'full'],
  ])('declines %s, and never takes it for a volume or an instance that is gone', async (name, code) => {
    const { ebs } = await refusing(name);
    for (const call of [() => ebs.describe('vol-1'), () => ebs.instance('i-1'), () => ebs.delete('vol-1')])
      await expect(call()).rejects.toMatchObject({ code });
  });

  it('sends one token with each try of a volume, and leaves an unknown outcome unknown', async () => {
    const { ebs, calls } = await refusing('InternalError');
    for (const token of ['one', 'one', 'two'])
      await expect(ebs.create({ ...NEW, token })).rejects.toMatchObject({ name: 'InternalError' });
    expect(calls.map(({ ClientToken }) => ClientToken === calls[0].ClientToken)).toEqual([true, true, false]);
    expect(calls[0]).toMatchObject({ Encrypted: 'true', ClientToken: expect.stringMatching(/^\w{64}$/) });
  });
});
