import { writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { operatorOf } from '../cli/drover.ts';
import { strictCloudWatch } from '../logs/strict-cloudwatch.ts';
import { clusterForTest } from '../support/cluster.ts';
import { PATIENCE } from '../support/processes.ts';

const soon = (probe) => expect.poll(probe, PATIENCE);

function jobOf(ID, script, group = {}, job = {}) {
  const task = { Name: 't', Driver: 'raw_exec', Config: { command: '/bin/sh', args: ['-c', script] } };
  const Tasks = [{ ...task, Resources: { CPU: 10, MemoryMB: 32 }, LogConfig: { MaxFiles: 10, MaxFileSizeMB: 1 } }];
  return { Job: { ID, TaskGroups: [{ Name: 'g', Tasks, ...group }], ...job } };
}

test("a follower and CloudWatch Logs get each line once, through a rotation, an agent's restart, a replacement and new launches", async () => {
  const [cluster, cloudWatch] = [await clusterForTest(), await strictCloudWatch()];
  const settings = { drover: { cloudwatch_logs: { group: 'tasks', region: 'us-east-1' } } };
  const agent = await cluster.startAgent(settings, cloudWatch.env);
  const { launch, run, until } = operatorOf(() => cluster);
  const script = `printf 'half '; echo oops >&2; echo whole; until [ -e ${cluster.directory}/go ]; do sleep 0.1; done; seq 200000; exec sleep 600`;
  await cluster.api('PUT', '/v1/jobs', jobOf('web', script, { Update: { MaxParallel: 0 } }));
  await cluster.api('PUT', '/v1/jobs', jobOf('report', 'printf done', {}, { Type: 'batch', ParameterizedJob: {} }));
  const [web, report] = ['web', 'report'].map((id) => launch(`job logs -f ${id}`, onTestFinished));
  await soon(web.stdout).toMatch(/stderr\] oops/);
  await soon(report.stderr).toContain('Waiting for a task');
  const [{ ID: first }] = await cluster.api('GET', '/v1/job/web/allocations');
  const shipped = () => cloudWatch.streams.get(`default/web/${first}/t/stdout`)?.map(({ message }) => message);

  await agent.kill();
  writeFileSync(`${cluster.directory}/go`, '');
  agent.start();
  const expected = ['half whole', ...Array.from({ length: 200_000 }, (_, n) => `${n + 1}`)].join('\n');
  await soon(() => web.stdout().endsWith('] 200000\n')).toBe(true);
  await cluster.api('PUT', `/v1/allocation/${first}/stop`);
  for (const _ of [1, 2]) await cluster.api('PUT', '/v1/job/report/dispatch', {});
  await soon(() => web.stdout().match(/\] 200000\n/g).length).toBe(2);
  const byPrefix = new Map();
  for (const [, prefix, line] of web.stdout().matchAll(/^\[(.*?)\] (.*)$/gm))
    byPrefix.set(prefix, byPrefix.has(prefix) ? `${byPrefix.get(prefix)}\n${line}` : line);
  const wholes = [...byPrefix].map(([prefix, text]) => text === (prefix.endsWith('stderr') ? 'oops' : expected));
  expect([wholes, web.stderr().includes('Warning')]).toEqual([[true, true, true, true], false]);
  await soon(report.stdout).toMatch(/^(\[dispatch-\d+-\w+ \w{8} t\] done\n){2}$/);
  await soon(() => shipped()?.length).toBe(200_001);
  expect(shipped().join('\n') === expected).toBe(true);

  await until('job logs --since 1ms web', /^$/);
  await cluster.api('PUT', '/v1/system/gc');
  await soon(async () => (await cluster.api('GET', '/v1/jobs')).length).toBe(2);
  await cluster.api('PUT', `/v1/node/${agent.nodeId}/purge`);
  expect(await run('job logs report')).toMatch(/^(\[dispatch-\d+-\w+ \w{8} t\] done\n){2}$/);
});
