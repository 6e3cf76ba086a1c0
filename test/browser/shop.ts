import { setEligibility } from '../../src/control/nodes/nodes.ts';
import { constraint, DYNAMIC_PORT, groupOf, HOUR, jobOf, SECOND, staticPort } from '../control/fixtures.ts';
import { addNode } from './staged.ts';

/** An invented cluster with some of every trouble, for the tour of the pages and their pictures. */

export const AGE_MS = 3 * HOUR;

const group = (Name, Count, cpu, memory, { task, ...rest } = {}) =>
  groupOf({ Name, Count, cpu, memory, task: { Name, ...task }, ...rest });
const job = (ID, groups, rest) => jobOf(ID, {}, { TaskGroups: groups, ...rest });

const storefront = (release, memory) =>
  job('storefront', [
    group('web', 8, 1200, memory, {
      ...DYNAMIC_PORT,
      Update: { Canary: 2, AutoRevert: true },
      task: { Env: { RELEASE: release } },
    }),
  ]);

function crashing(at) {
  const stderrTail = 'connecting to smtp.internal:587\nerror: authentication failed for user "mailer"\n';
  const events = [{ type: 'Terminated', at, message: 'Exit Code: 1', exitCode: 1 }];
  return {
    status: 'pending',
    tasks: [{ name: 'send', state: 'pending', failed: false, restarts: 4, events, stderrTail }],
  };
}

export async function openShop(world) {
  await world.configure({ algorithm: 'spread' });
  for (let at = 0; at < 12; at++) {
    const large = at >= 10;
    const agent = await addNode(world, large ? `data-${at - 9}` : `app-${at + 1}`, {
      cpu: large ? 20_000 : 10_000,
      memory: large ? 32_768 : 16_384,
      datacenter: `eu-west-1${'abc'[at % 3]}`,
      pool: large ? 'memory' : 'default',
      agentVersion: '0.1.0',
      attributes: { 'kernel.name': 'linux', 'cpu.arch': 'arm64', 'os.name': 'amzn' },
      meta: { disk: 'gp3' },
      networks: [{ name: 'default', address: `10.0.${at % 3}.${at + 20}`, device: 'ens5' }],
      ports: {
        reserved: [
          [22, 22],
          [9100, 9110],
          [25_000, 26_000],
        ],
      },
    });
    agent.onStart = ({ jobId }) => (jobId === 'mailer' ? crashing(world.now) : { status: 'running', healthy: true });
  }
  await world.settle();
  for (const each of [
    job('gateway', [group('envoy', 4, 800, 1536, staticPort(443))]),
    storefront('2.13.0', 2560),
    job('checkout', [group('api', 8, 1000, 3584, DYNAMIC_PORT), group('worker', 4, 500, 1024)]),
    job('search', [group('index', 3, 2000, 6144, DYNAMIC_PORT)]),
    job('images', [group('resize', 12, 600, 1280)]),
    job('postgres', [group('db', 2, 6000, 16_384, staticPort(5432))], { NodePool: 'memory' }),
    job('redis', [group('cache', 3, 1000, 6144, DYNAMIC_PORT)], { NodePool: 'memory' }),
    job('vector', [group('ship', 1, 200, 512)], { Type: 'system', NodePool: 'all' }),
    job('backup', [group('dump', 1, 500, 512)], { Type: 'batch', Periodic: { Specs: ['0 0 29 2 *'] } }),
  ]) {
    await world.run(each);
  }
  await world.outage(AGE_MS - 90 * SECOND);
  await world.after(setEligibility(world, world.agents[7].id, false));
  await world.run(storefront('2.14.0', 2816));
  await world.run(job('mailer', [group('send', 2, 300, 1024)]));
  await world.run(job('analytics', [group('query', 1, 4000, 14_336)]));
  await world.run(job('transcode', [group('ffmpeg', 2, 2000, 2048, constraint('${attr.cpu.arch}', '=', 'amd64'))]));
  await world.run(job('pgbouncer', [group('proxy', 1, 500, 512, staticPort(5432))], { NodePool: 'memory' }));
}
