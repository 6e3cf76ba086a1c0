import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { startAgent } from '../../src/agent/agent.ts';
import { processesIn } from '../support/processes.ts';
import { scratchForTest } from '../support/scratch.ts';
import { SOON } from './driver-contract.ts';
import { jobOf } from './fake-control-plane.ts';
import { realNode, serve, shellTask } from './real-node.ts';

const SLEEPER = shellTask('echo "pid $$"; exec sleep 600');
const ONCE = 'restart {\nattempts = 0\n}';
const portOf = (label, value, more = {}) => ({ label, value, address: '127.0.0.1', dynamic: true, ...more });

async function sleeping(node, group = SLEEPER) {
  const allocId = node.plane.place(jobOf(group));
  await node.printed(allocId, 'pid');
  await node.reaches(allocId, 'running');
  return { allocId, pid: Number(/pid (\d+)/.exec(await node.logs(allocId))[1]) };
}

function emptyFiles(directory, pattern) {
  for (const name of readdirSync(directory, { recursive: true })) {
    if (pattern.test(name) && statSync(join(directory, name)).isFile()) writeFileSync(join(directory, name), '');
  }
}

describe('a task', () => {
  it("gets the same umask, directories and logs whatever the agent's umask", async () => {
    const before = process.umask(0o077);
    onTestFinished(() => void process.umask(before));
    const node = await realNode();
    const template = 'template {\ndata = "x"\ndestination = "local/made/file"\n}';
    const script =
      'umask; until [ -e ../alloc/logs/t.stdout.0 ]; do sleep 0.02; done; stat -c %a local/made ../alloc/logs/t.stdout.0';
    const allocId = node.plane.place(jobOf(shellTask(script, template), 'batch'));
    await node.reaches(allocId, 'complete');
    expect(await node.logs(allocId)).toBe('0022\n755\n644\n');
  });

  it('runs until it is told to stop, and then leaves no process', async () => {
    const node = await realNode();
    const { allocId, pid } = await sleeping(node);
    expect(processesIn(node.dataDir)).toContain(pid);
    node.plane.stop(allocId);
    await node.reaches(allocId, 'complete');
    expect(node.plane.reports.get(allocId).interrupted).toBe(true);
    expect(node.plane.events(allocId)).toEqual([
      'Received',
      'Task Setup',
      'Started',
      'Killing',
      'Terminated',
      'Killed',
    ]);
    await expect.poll(() => processesIn(node.dataDir), SOON).toEqual([]);
  });

  it("gets Nomad's variables, and none of the agent's secrets", async () => {
    for (const name of ['AWS_SECRET_ACCESS_KEY', 'DROVER_JOIN_TOKEN', 'GITHUB_TOKEN']) vi.stubEnv(name, 'hush');
    vi.stubEnv('JAVA_HOME', '/opt/java');
    onTestFinished(() => void vi.unstubAllEnvs());
    const node = await realNode({
      datacenter: 'east',
      client: { meta: { rack: 'r7' }, options: { 'env.allowlist': 'JAVA_HOME' } },
    });
    const task = `task "t" {
      driver = "raw_exec"
      config { command = "env" }
      meta { team-name = "blue" }
      env = { "WHERE" = "\${meta.rack}:\${NOMAD_PORT_web}", "dotted.name" = "kept" }
    }`;
    const allocId = node.plane.place(jobOf(task, 'batch'), {
      index: 3,
      ports: [portOf('web', 80, { dynamic: false }), portOf('a-b', 81, { dynamic: false })],
    });
    await node.reaches(allocId, 'complete');
    const printed = await node.logs(allocId);
    expect(printed).not.toContain('hush');
    expect(printed.split('\n')).toEqual(
      expect.arrayContaining([
        `NOMAD_TASK_DIR=${node.dataDir}/alloc/${allocId}/t/local`,
        'NOMAD_ALLOC_NAME=j.g[3]',
        'NOMAD_DC=east',
        'NOMAD_ADDR_web=127.0.0.1:80',
        'NOMAD_PORT_a_b=81',
        'NOMAD_HOST_ADDR_a-b=127.0.0.1:81',
        'NOMAD_HOST_ADDR_a_b=127.0.0.1:81',
        'NOMAD_META_TEAM_NAME=blue',
        'NOMAD_MEMORY_LIMIT=300',
        'WHERE=r7:80',
        'dotted.name=kept',
        'JAVA_HOME=/opt/java',
      ]),
    );
  });

  it('fails with the end of its stderr, after restarting in a directory that it has damaged', async () => {
    const node = await realNode();
    const script = 'rm -r "$NOMAD_SECRETS_DIR" local 2>/dev/null; ln -s /nowhere local; echo "run broke" >&2; exit 9';
    const allocId = node.plane.place(jobOf(shellTask(script, 'restart {\nattempts = 2\ndelay = "1ms"\n}')));
    await node.reaches(allocId, 'failed');
    expect(node.plane.task(allocId)).toMatchObject({ restarts: 2, failed: true, stderrTail: 'run broke\n'.repeat(3) });
  });

  it('says that its command is missing', async () => {
    const node = await realNode();
    const allocId = node.plane.place(
      jobOf(`task "t" {\ndriver = "raw_exec"\nconfig { command = "no-such" }\n${ONCE}\n}`),
    );
    await node.reaches(allocId, 'failed');
    expect(node.plane.task(allocId).events).toContainEqual(
      expect.objectContaining({ type: 'Driver Failure', message: 'the command "no-such" was not found' }),
    );
  });

  it('finds its dispatch payload, and the data of a sticky disk', async () => {
    const node = await realNode();
    const script = 'cat local/in >>local/all; cat local/in >>../alloc/data/all; cat local/all ../alloc/data/all';
    const job = jobOf(`ephemeral_disk { sticky = true }\n${shellTask(script)}`, 'batch');
    job.TaskGroups[0].Tasks[0].DispatchPayload = { File: 'in' };
    const previous = node.plane.place({ ...job, Payload: btoa('a') });
    await node.reaches(previous, 'complete');
    const allocId = node.plane.place({ ...job, Payload: btoa('b') }, { previous });
    await node.reaches(allocId, 'complete');
    expect(await node.logs(allocId)).toBe('abab');
  });

  it('finds the data of a sticky disk past a forerunner that never started', async () => {
    const node = await realNode();
    const job = jobOf(`ephemeral_disk { sticky = true }\n${shellTask('echo x >>local/all; cat local/all')}`, 'batch');
    const first = node.plane.place(job);
    await node.reaches(first, 'complete');
    const second = node.plane.place(job, { previous: first, ports: [portOf('web', (await serve(() => {})).port)] });
    await node.reaches(second, 'lost');
    const third = node.plane.place(job, { previous: second });
    await node.reaches(third, 'complete');
    expect(await node.logs(third)).toBe('x\nx\n');
  });

  it('is checked over HTTP, over TCP and by a script', async () => {
    const node = await realNode();
    let status = 503;
    const seen = [];
    const { port } = await serve((request, _, response) => {
      seen.push(`${request.url} ${request.headers['x-who']}`);
      response.writeHead(status).end('warming up');
    });
    const check = (name, body) => `check {\nname = "${name}"\ninterval = "1s"\ntimeout = "5s"\n${body}\n}`;
    const service = `service {
      name = "web"
      port = "web"
      ${check('http', 'type = "http"\npath = "/up"\nheader { X-Who = ["${NOMAD_TASK_NAME}"] }')}
      ${check('tcp', 'type = "tcp"')}
      ${check('script', 'type = "script"\ncommand = "/bin/sh"\nargs = ["-c", "echo $NOMAD_GROUP_NAME"]')}
    }`;
    const job = jobOf(`network {\nport "web" {}\n}\n${shellTask('exec sleep 600', service)}`);
    const allocId = node.plane.place(job, { ports: [portOf('web', port, { dynamic: false })] });
    const checks = () => node.plane.reports.get(allocId)?.checks.map((each) => [each.name, each.status, each.output]);
    await expect.poll(checks, SOON).toEqual([
      ['http', 'failure', 'warming up'],
      ['tcp', 'success', 'tcp ok'],
      ['script', 'success', 'g\n'],
    ]);
    status = 200;
    await expect
      .poll(() => node.plane.reports.get(allocId).services, SOON)
      .toMatchObject([{ name: 'web', port, passing: true }]);
    expect(seen[0]).toBe('/up t');
  });
});

describe('ports', () => {
  it('gives up an allocation whose dynamic port a stranger holds', async () => {
    const node = await realNode();
    const { port } = await serve(() => {});
    const allocId = node.plane.place(jobOf(SLEEPER), { ports: [portOf('web', port)] });
    await node.reaches(allocId, 'lost');
    expect(node.plane.reports.get(allocId).portsTaken).toEqual([port]);
    expect(node.plane.events(allocId)).not.toContain('Started');
  });

  it.each([
    {
      reserved: '20100-20199',
      ephemeral: [
        [20000, 20099],
        [20200, 20899],
      ],
      warnings: [],
      max: 20999,
    },
    {
      reserved: '',
      ephemeral: [[20000, 20899]],
      warnings: [expect.stringContaining('sysctl -w net.ipv4.ip_local_reserved_ports=20000-20500')],
      max: 20500,
    },
  ])("reads the kernel's range, less '$reserved'", async ({ reserved, ephemeral, warnings, max }) => {
    const root = scratchForTest();
    mkdirSync(join(root, 'sys/net/ipv4'), { recursive: true });
    writeFileSync(join(root, 'sys/net/ipv4/ip_local_port_range'), '20000\t20899\n');
    writeFileSync(join(root, 'sys/net/ipv4/ip_local_reserved_ports'), `${reserved}\n`);
    const node = await realNode({ client: { max_dynamic_port: max }, drover: { proc_root: root } });
    expect(node.plane.fingerprint).toMatchObject({ ports: { dynamic: [20000, max], ephemeral }, warnings });
  });
});

describe('a restart of the agent', () => {
  it('finds the same process under the same node, and can stop it', async () => {
    const node = await realNode();
    const { allocId, pid } = await sleeping(node);
    const { nodeId } = node.agent;
    await node.agent.stop();
    await node.start();
    expect(node.agent.nodeId).toBe(nodeId);
    expect(await node.logs(allocId)).toBe(`pid ${pid}\n`);
    expect(processesIn(node.dataDir)).toContain(pid);
    node.plane.stop(allocId);
    await node.reaches(allocId, 'complete');
    expect(processesIn(node.dataDir)).not.toContain(pid);
    expect(node.plane.task(allocId).restarts).toBe(0);
  });

  it.each([
    ['cut short', (path) => writeFileSync(path, readFileSync(path).subarray(0, 40))],
    ['missing', (path) => rmSync(path)],
    ["emptied, with its run's files", (path) => emptyFiles(dirname(path), /record|run-/)],
    [
      "emptied, and its run's directory is gone",
      (path) => {
        emptyFiles(dirname(path), /record/);
        const task = join(dirname(path), 'tasks/t');
        for (const name of readdirSync(task))
          if (name.startsWith('run-')) rmSync(join(task, name), { recursive: true });
      },
    ],
  ])('kills no task and starts no second copy when a record is %s', async (_, damage) => {
    const node = await realNode();
    const { allocId, pid } = await sleeping(node);
    await node.agent.stop();
    const record = join(node.dataDir, 'client/alloc', allocId, 'record.json');
    damage(record);
    node.plane.reports.clear();
    await node.start();
    await node.reaches(allocId, 'running');
    expect(node.lines).toContainEqual(expect.stringMatching(new RegExp(`^error: .*${record}`)));
    expect(await node.logs(allocId)).toBe(`pid ${pid}\n`);
    node.plane.stop(allocId);
    await node.reaches(allocId, 'complete');
    expect(processesIn(node.dataDir)).not.toContain(pid);
  });

  it('starts no second copy when all of its records of an allocation are gone', async () => {
    const node = await realNode();
    const { allocId, pid } = await sleeping(node, shellTask('echo $$ >>local/starts; echo "pid $$"; exec sleep 600'));
    await node.agent.stop();
    rmSync(join(node.dataDir, 'client/alloc', allocId), { recursive: true });
    node.plane.reports.clear();
    await node.start();
    await node.reaches(allocId, 'running');
    node.plane.stop(allocId);
    await node.reaches(allocId, 'complete');
    expect(readFileSync(join(node.dataDir, 'alloc', allocId, 't/local/starts'), 'utf8')).toBe(`${pid}\n`);
    expect(processesIn(node.dataDir)).not.toContain(pid);
  });

  it('collects the damaged record of an allocation that has ended, and stops warning of it', async () => {
    const node = await realNode({ client: { gc_interval: '50ms', gc_disk_usage_threshold: 100 } });
    const allocId = node.plane.place(jobOf(shellTask('true'), 'batch'));
    await node.reaches(allocId, 'complete');
    await node.agent.stop();
    writeFileSync(join(node.dataDir, 'client/alloc', allocId, 'record.json'), '{');
    await node.start();
    await expect.poll(() => readdirSync(join(node.dataDir, 'client/alloc')), SOON).toEqual([]);
    const warnings = () => {
      node.plane.ring();
      return node.plane.fingerprint.warnings.join();
    };
    await expect.poll(warnings, SOON).not.toContain('damaged');
  });

  it("refuses to start, and touches no task, when the node's own record is damaged", async () => {
    const node = await realNode();
    const { pid } = await sleeping(node);
    await node.agent.stop();
    writeFileSync(join(node.dataDir, 'client/node.json'), '{');
    await expect(node.start()).rejects.toThrow(/node\.json: it is damaged/);
    expect(processesIn(node.dataDir)).toContain(pid);
  });

  it('is refused while another agent has the data directory', async () => {
    const node = await realNode();
    await expect(startAgent(node.options)).rejects.toThrow(/another agent/);
  });
});

describe('the node', () => {
  it('stops every task on the way out, if asked', async () => {
    const node = await realNode();
    const { allocId, pid } = await sleeping(node);
    await node.agent.stop({ tasks: true });
    expect(processesIn(node.dataDir)).not.toContain(pid);
    expect(node.plane.status(allocId)).toBe('lost');
  });

  it('retries a sync that hangs on a new connection', async () => {
    const node = await realNode({}, (plane) => Object.assign(plane, { intervalMs: 200 }));
    const syncs = () => node.calls.filter(({ path }) => path.endsWith('/sync'));
    const hung = syncs().length;
    node.intercept = ({ url }) => url.endsWith('/sync') && syncs().length === hung + 1;
    await expect.poll(() => syncs()[hung + 1], SOON).toBeDefined();
    expect(syncs()[hung + 1].port).not.toBe(syncs()[hung].port);
  });

  it('collects the oldest ended allocations, and keeps those that run', async () => {
    const client = {
      gc_max_allocs: 2,
      gc_interval: '50ms',
      gc_disk_usage_threshold: 100,
      gc_inode_usage_threshold: 100,
    };
    const node = await realNode({ client });
    const kept = [(await sleeping(node)).allocId];
    for (const _ of [1, 2, 3]) {
      kept[1] = node.plane.place(jobOf(shellTask('true'), 'batch'));
      await node.reaches(kept[1], 'complete');
    }
    for (const place of ['alloc', 'client/alloc']) {
      await expect.poll(() => readdirSync(join(node.dataDir, place)).sort(), SOON).toEqual(kept.toSorted());
    }
  });
});

describe('the relay', () => {
  it('lists, describes and reads files, but none outside the allocation and no secret', async () => {
    const node = await realNode();
    const outside = join(node.dataDir, 'client');
    const script = `printf hello >local/a; echo hush >secrets/s; ln -s ${outside} local/out; ln -s ../secrets/s local/s; mkfifo local/pipe`;
    // The task stays, since its secrets go when it ends.
    const allocId = node.plane.place(jobOf(shellTask(`${script}; exec sleep 600`)));
    await expect.poll(() => existsSync(join(node.dataDir, 'alloc', allocId, 't/local/pipe')), SOON).toBe(true);
    const read = (path, origin = 'start', offset = 0) => node.ask({ kind: 'read', allocId, path, origin, offset });
    const { result: entries } = await node.ask({ kind: 'list', allocId, path: '/t/local' });
    expect(entries.map(({ name, mode }) => mode[0] + name)).toEqual(['-a', 'Lout', 'ppipe', 'Ls']);
    expect((await node.ask({ kind: 'stat', allocId, path: '/' })).result).toMatchObject({ isDirectory: true });
    expect((await read('t/local/a', 'end', 3)).result).toMatchObject({ data: btoa('llo'), offset: 2, size: 5 });
    for (const path of ['../../client/node.json', 't/local/out/node.json', 't/secrets/s', 't/local/s']) {
      expect(await read(path), path).toMatchObject({ error: 'denied' });
    }
    expect(await node.ask({ kind: 'list', allocId, path: 't/local/out' })).toMatchObject({ error: 'denied' });
    expect(await read('t/local/pipe')).toMatchObject({ error: 'invalid' });
    expect(await read('t/absent')).toMatchObject({ error: 'notFound' });
    expect(await node.ask({ kind: 'stat', allocId: randomUUID(), path: '/' })).toMatchObject({ error: 'notFound' });
  });

  it('signals, follows, restarts and measures a task', async () => {
    const node = await realNode();
    const { allocId } = await sleeping(
      node,
      shellTask(`trap 'echo hup' HUP; echo "pid $$"; while :; do sleep 0.05; done`),
    );
    const offset = (await node.logs(allocId)).length;
    const following = node.ask({ kind: 'logs', allocId, task: 't', stream: 'stdout', origin: 'start', offset }, 20_000);
    expect(await node.ask({ kind: 'signal', allocId, signal: 'SIGNOPE' })).toMatchObject({ error: 'invalid' });
    expect(await node.ask({ kind: 'signal', allocId, signal: 'hup' })).toEqual({ ok: true, result: null });
    expect(atob((await following).result.data)).toBe('hup\n');
    const [usage] = (await node.ask({ kind: 'allocStats', allocId })).result;
    expect(usage.memoryBytes).toBeGreaterThan(0);
    expect((await node.ask({ kind: 'nodeStats' })).result.memory.total).toBeGreaterThan(0);
    await node.ask({ kind: 'restart', allocId, allTasks: false });
    await expect.poll(() => node.plane.task(allocId), SOON).toMatchObject({ state: 'running', restarts: 1 });
  });

  it('archives every byte of a log once, across rotation', async () => {
    const node = await realNode();
    const allocId = node.plane.place(
      jobOf(shellTask('seq 400000', 'logs {\nmax_files = 5\nmax_file_size = 1\n}'), 'batch'),
    );
    await node.reaches(allocId, 'complete');
    const whole = `${Array.from({ length: 400_000 }, (_, index) => index + 1).join('\n')}\n`;
    await expect.poll(() => node.plane.archives.map(({ data }) => atob(data)).join('') === whole, SOON).toBe(true);
    expect(existsSync(join(node.dataDir, 'alloc', allocId, 'alloc/logs/t.stdout.2'))).toBe(true);
  });
});
