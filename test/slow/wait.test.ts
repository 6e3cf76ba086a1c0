import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { operatorOf } from '../cli/drover.ts';
import { clusterForTest } from '../support/cluster.ts';
import { PATIENCE } from '../support/processes.ts';

const fileOf = (script, more = '', type = 'batch') => ({
  input: `job "work" {
    type = "${type}"
    ${more}
    group "g" {
      restart { attempts = 0 }
      reschedule {
        attempts  = 0
        unlimited = false
      }
      task "t" {
        driver = "raw_exec"
        config {
          command = "/bin/sh"
          args    = ["-c", ${JSON.stringify(script)}]
        }
      }
    }
  }`,
});

test('--wait shows all of the logs once, and exits by the outcome', async () => {
  const cluster = await clusterForTest();
  await cluster.startAgent();
  const { attempt, run, launch } = operatorOf(() => cluster);
  const numbers = (text) => [...text.matchAll(/^\[\w{8} t\] (\d+)$/gm)].map(([, line]) => Number(line));

  const counting = fileOf('seq 30000; printf 30001');
  const first = await attempt('job run --wait -', counting);
  expect([first.code, first.stdout.endsWith('Job "work" succeeded.\n')]).toEqual([0, true]);
  expect(numbers(first.stdout).join()).toBe(Array.from({ length: 30_001 }, (_, n) => n + 1).join());

  const failed = await attempt('job run --wait --json -', fileOf('echo no table >&2; exit 3'));
  expect([failed.code, numbers(failed.stderr)]).toEqual([1, []]);
  expect(JSON.parse(failed.stdout)).toMatchObject({ Status: 'failed', Run: { ExitCode: 3, JobVersion: 1 } });
  expect(failed.stderr).toMatch(/t stderr\] no table\nJob "work" failed: task "t" exited with code 3/);
  const refusal = await attempt('job run --wait -', fileOf('true', '', 'service'));
  expect([refusal.code, refusal.stderr]).toEqual([1, expect.stringContaining('a service job never ends')]);

  const gate = join(mkdtempSync(join(tmpdir(), 'drover-wait-')), 'open');
  onTestFinished(() => rmSync(dirname(gate), { recursive: true }));
  await run('job stop --purge --yes work');
  await run('job run -', fileOf(`until [ -e ${gate} ]; do sleep 0.1; done`, 'periodic { crons = ["@yearly"] }'));
  const outlasting = launch('job periodic force --wait --json work', onTestFinished);
  await expect.poll(outlasting.stderr, PATIENCE).toContain('placed on');
  await run('system gc');
  const evaluation = /Evaluation (\w+)/.exec(outlasting.stderr())[1];
  await expect.poll(async () => (await attempt(`eval status ${evaluation}`)).code, PATIENCE).toBe(1);
  writeFileSync(gate, '');
  expect(await outlasting.done).toBe(0);
  expect(JSON.parse(outlasting.stdout())).toMatchObject({ Status: 'complete', JobID: 'work', Evaluation: null });

  await run('job stop --purge --yes work');
  await run('job run -', fileOf('echo begun; exec sleep 600', 'parameterized {}'));
  const waiting = launch('job dispatch --wait work', onTestFinished);
  await expect.poll(waiting.stdout, PATIENCE).toContain('t] begun');
  await run(`job stop --yes ${/work\/dispatch-\S+/.exec(waiting.stdout())[0]}`);
  expect([await waiting.done, waiting.stdout()]).toEqual([1, expect.stringContaining('" was stopped')]);
});
