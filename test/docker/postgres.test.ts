import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { ROOT } from '../../scripts/bundles.ts';
import { removeTree } from '../../src/agent/host/remove-tree.ts';
import { operatorOf } from '../cli/drover.ts';
import { clusterForTest } from '../support/cluster.ts';
import { PATIENCE, run as runProgram } from '../support/processes.ts';
import { privateEngine } from './engine.ts';

const PASSWORD = 'correct-horse';
const RELEASES = '/usr/lib/postgresql';
const [release] = existsSync(RELEASES) ? readdirSync(RELEASES) : [];
if (!release) throw new Error("this test needs Debian's postgresql package");
const BIN = `${RELEASES}/${release}/bin`;

const engine = privateEngine();
const eventually = (probe) => expect.poll(probe, { ...PATIENCE, interval: 200 });

/** No registry is in reach, so the example's image is made of this machine's Postgres, with the real one's user and PATH. */
function makeImage() {
  const script = `
    mkdir -p root/bin root/etc root/var/run/postgresql root/tmp
    chmod 1777 root/tmp root/var/run/postgresql
    programs="${BIN}/postgres ${BIN}/initdb ${BIN}/pg_isready ${RELEASES}/${release}/lib/plpgsql.so ${RELEASES}/${release}/lib/dict_snowball.so"
    libraries=$(ldd $programs $(command -v busybox) 2>&1 | grep -o '/[^ :]* (' | tr -d '(' | sort -u)
    cp -L --parents $programs $libraries root
    cp -r --parents /usr/share/postgresql/${release} /usr/share/zoneinfo root
    cp "$(command -v busybox)" root/bin/busybox
    for name in sh rm mv sync; do ln -s busybox root/bin/$name; done
    echo postgres:x:999:999::/tmp:/bin/sh >root/etc/passwd
    tar -C root -c . | docker --host ${engine.endpoint} import --change 'ENV PATH=/bin:${BIN}' - postgres:17`;
  execFileSync('sh', ['-ec', script], { cwd: engine.directory });
}

/** Inserts rows one transaction at a time, wherever the catalogue says that Postgres is, and notes each that it is told is committed. */
function startClient(cluster) {
  async function query(sql: string) {
    const [instance] = await cluster.api('GET', '/v1/service/postgres');
    if (!instance) return { code: -1, stdout: '', stderr: 'not in the catalogue' };
    const where = `host=${instance.Address} port=${instance.Port} user=postgres connect_timeout=2`;
    return runProgram([`${BIN}/psql`, '-XAtqc', sql, where], { env: { PGPASSWORD: PASSWORD } });
  }
  const committed: number[] = [];
  let isStopped = false;
  const writing = (async () => {
    for (let id = 1; !isStopped; id++) {
      const { code } = await query(
        `CREATE TABLE IF NOT EXISTS rows (id int PRIMARY KEY); INSERT INTO rows VALUES (${id})`,
      );
      if (code === 0) committed.push(id);
      else await sleep(50);
    }
  })();
  async function stop() {
    isStopped = true;
    await writing;
  }
  onTestFinished(stop);
  return {
    committed,
    stop,
    async writesMore() {
      const target = committed.length + 10;
      await eventually(() => committed.length).toBeGreaterThan(target);
    },
    async lostRows() {
      const told = [...committed];
      const { code, stdout, stderr } = await query('SELECT id FROM rows');
      expect(code, stderr).toBe(0);
      const found = new Set(stdout.split('\n').map(Number));
      return told.filter((id) => !found.has(id));
    },
  };
}

it('examples/postgres.nomad.hcl keeps every committed row through a drain, a silent host and a lost one', async () => {
  makeImage();
  const cluster = await clusterForTest({ heartbeatTtl: '5s' });
  const { run } = operatorOf(() => cluster);
  const settings = {
    plugin: { docker: { config: { endpoint: engine.endpoint } } },
    drover: { volumes: { directory: join(cluster.dataDir, 'volumes') } },
  };
  const hosts = [];
  for (let count = 0; count < 3; count++) hosts.push(await cluster.startAgent(settings));
  const servers = async () =>
    (await engine.containers('drover.task_name=postgres')).filter(({ State }) => State === 'running');
  const allocations = () => cluster.api('GET', '/v1/job/postgres/allocations');
  async function holder() {
    const running = await servers();
    expect(running).toHaveLength(1);
    const { ID, NodeID } = (await allocations()).find(({ ID }) => ID === running[0].Labels['drover.alloc_id']);
    return { allocId: ID, container: running[0].Id, host: hosts.find(({ nodeId }) => nodeId === NodeID) };
  }

  await run(['volume', 'create', join(ROOT, 'examples/postgres.volume.hcl')]);
  await run(`var put nomad/jobs/postgres password=${PASSWORD}`);
  expect(await run(['job', 'run', join(ROOT, 'examples/postgres.nomad.hcl')])).toMatch(/successful\n$/);
  const client = startClient(cluster);
  await client.writesMore();
  const first = await holder();

  await run(`node drain --enable --yes ${first.host.nodeId}`);
  await client.writesMore();
  const second = await holder();
  expect(second.host).not.toBe(first.host);
  expect(await client.lostRows()).toEqual([]);
  expect(await run(`alloc logs --stderr ${second.allocId}`)).toContain('database system was shut down');

  // A silent host may still be writing, as this one is, so nothing takes the volume from it.
  second.host.signal('SIGSTOP');
  const waiting = new RegExp(`volume.*postgres.*(${second.host.name}|${second.host.nodeId.slice(0, 8)})`, 'is');
  const why = async () => (await cluster.cli(['why', 'postgres'])).stdout;
  await eventually(async () => (await cluster.api('GET', `/v1/node/${second.host.nodeId}`)).Status).toBe('down');
  await eventually(why).toMatch(waiting);
  expect(await holder()).toEqual(second);

  // To the cluster, a dead host looks the same, until EC2 says that it is terminated.
  await second.host.kill('SIGKILL');
  await engine.api.call('POST', `/containers/${second.container}/kill`);
  await eventually(servers).toEqual([]);
  await run('job eval --detach postgres');
  expect(await why()).toMatch(waiting);
  expect(await servers()).toEqual([]);

  await removeTree(second.host.dataDir);
  await client.writesMore();
  const third = await holder();
  expect([first.host, second.host]).not.toContain(third.host);
  await client.stop();
  expect(await client.lostRows()).toEqual([]);
  expect(await run(`alloc logs --stderr ${third.allocId}`)).toContain('automatic recovery in progress');
  expect((await cluster.api('GET', '/drover/v1/check')).Violations).toEqual([]);
}, 240_000);
