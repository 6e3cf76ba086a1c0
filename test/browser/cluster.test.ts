import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { type Cluster, startCluster } from '../support/cluster.ts';
import { atBothWidths, button, confirm, link, newPage, panel, photograph, shows } from './browser.ts';
import { poll, signIn } from './staged.ts';

/** The built `drover dev` with tokens, and a real agent. */

let cluster: Cluster;
beforeAll(async () => {
  cluster = await startCluster({ acl: true });
  await cluster.startAgent();
});
afterAll(() => cluster?.stop());

async function signedIn(path, token = cluster.token) {
  const page = await newPage(cluster.address);
  await signIn(page, path, token);
  return page;
}

async function runFile(name, text, ...options) {
  const file = join(cluster.directory, `${name}.nomad.hcl`);
  writeFileSync(file, text);
  expect(await cluster.cli(['job', 'run', '--detach', ...options, file])).toMatchObject({ code: 0 });
}

const shellJob = (name, script, { group = '', task = '' } = {}) => `job "${name}" {
  group "app" {${group}
    task "server" {
      driver = "raw_exec"${task}
      config {
        command = "/bin/sh"
        args    = ["-c", ${JSON.stringify(script)}]
      }
    }
  }
}`;

const why = async (job) => (await cluster.cli(['why', job])).stdout;

test('a deep link asks for a token, a narrow one sees only its part, and a deleted one is signed out', async () => {
  await runFile('idle', shellJob('idle', 'exec sleep 600'));
  await cluster.api('PUT', '/v1/acl/policy/reader', { Rules: 'namespace "default" { policy = "read" }' });
  const { SecretID, AccessorID } = await cluster.api('PUT', '/v1/acl/token', { Type: 'client', Policies: ['reader'] });
  const page = await newPage(cluster.address);
  await page.goto('/ui/jobs/idle@default');
  await page.getByLabel('Token').fill('wrong');
  await page.keyboard.press('Enter');
  await shows(page.getByRole('alert'), 'ACL token not found');
  await photograph(page, 'sign-in');
  await page.getByLabel('Token').fill(SecretID);
  await page.keyboard.press('Enter');

  await shows(page, 'Job idle');
  await button(page, 'Stop').press('Enter');
  await shows(page.getByRole('status'), 'This token may not do that. It needs submit-job or deregister-job');
  await page.goto('/ui');
  await shows(page, 'This token may not read the nodes');
  await link(panel(page, 'Jobs'), 'idle').waitFor();
  expect(await page.evaluate(() => JSON.stringify(localStorage) + document.cookie)).not.toContain(SecretID);

  await cluster.api('DELETE', `/v1/acl/token/${AccessorID}`);
  await page.getByLabel('Token').waitFor();
  await shows(page.getByRole('alert'), 'ACL token not found');
});

test('a job is run from the editor, and its events, checks and growing log are shown as text', async () => {
  const [more, flood] = [join(cluster.directory, 'more'), join(cluster.directory, 'flood')];
  const script = [
    `printf '\\033[32mlistening\\033[0m <script>alert(1)</script> é\\n'; echo 'no database yet' >&2`,
    `until [ -e ${more} ]; do sleep 0.1; done; echo 'a later line'`,
    `until [ -e ${flood} ]; do sleep 0.1; done; seq 1000000; exec sleep 600`,
  ].join('; ');
  const group = `
    network {
      port "http" {}
    }
    service {
      provider = "nomad"
      name     = "shop"
      port     = "http"
      check {
        name     = "alive"
        type     = "tcp"
        interval = "1s"
        timeout  = "1s"
      }
    }`;
  const page = await signedIn('/ui/run');
  await button(page, 'Plan').click();
  await shows(panel(page, 'Plan'), 'All that would start now finds a place.');
  await photograph(page, 'editor');
  await page.getByLabel('Job text').fill(shellJob('shop', script, { group }));
  await button(page, 'Plan').click();
  await confirm(page, 'Run');
  await shows(panel(page, 'Explanation'), 'Check "alive" of service "shop" is failing');
  await page.getByRole('link', { name: /^Allocation / }).click();

  await shows(panel(page, 'Task server'), 'Task started by client');
  await shows(panel(page, 'Checks'), 'failure');
  const log = () => page.getByRole('log').textContent();
  const first = 'listening <script>alert(1)</script> é\n';
  await expect.poll(log).toBe(first);
  writeFileSync(more, '');
  await expect.poll(log).toBe(`${first}a later line\n`);
  await photograph(page, 'allocation');
  writeFileSync(flood, '');
  await expect.poll(async () => (await log()).slice(-15)).toBe('999999\n1000000\n');

  await button(page, 'stderr').click();
  await page.reload();
  await expect.poll(log).toBe('no database yet\n');
  await confirm(page, 'Restart');
  await shows(panel(page, 'Task server'), 'Restart Signaled');
  await confirm(page, 'Stop');
  await shows(page, 'It was ordered to stop: an operator stopped it.');
});

test('the editor opens the file that a job came from, with its variables', async () => {
  const text = `variable "greeting" {}\n${shellJob('greet', 'exec sleep 600', { task: '\n      env { SAY = var.greeting }' })}`;
  await runFile('greet', text, '--var', 'greeting=[all] say "${hi}"');
  const page = await signedIn('/ui/jobs/greet@default/edit');
  expect(await page.getByLabel('Job text').inputValue()).toBe(text);
  await button(page, 'Plan').click();
  await shows(panel(page, 'Plan'), 'The job itself is unchanged.');
});

test("`drover why` understands a real agent's crash and waiting template", async () => {
  const template = `
      template {
        destination = "local/settings"
        data        = "{{ with nomadVar \\"nomad/jobs/patient\\" }}{{ .key }}{{ end }}"
      }`;
  await runFile('patient', shellJob('patient', 'exec sleep 600', { task: template }));
  await runFile('crash', shellJob('crash', 'echo "bad flag" >&2; exit 7'));
  await expect
    .poll(() => why('crash'))
    .toMatch(/^Job "crash" has 0 of 1 running\. Task "server" exited with code 7.*bad flag/s);
  await expect.poll(() => why('patient')).toContain('`drover var put nomad/jobs/patient KEY=VALUE`');
});

test('an allocation between two crashes says so, shows stderr, and offers no restart', async () => {
  const group = '\n    restart {\n      delay = "10m"\n      interval = "1h"\n    }';
  await runFile('loop', shellJob('loop', 'echo "no such table" >&2; exit 3', { group }));
  const page = await signedIn('/ui/jobs/loop@default');
  await shows(panel(page, 'Allocations'), 'restarting');
  await page.getByRole('link', { name: /^Allocation / }).click();
  await shows(page, 'Tasks are waiting to restart');
  await shows(panel(page, 'Task server'), 'Task started by client');
  await shows(page.getByRole('log'), 'no such table');
  expect(await page.locator('.heading button').allTextContents()).toEqual(['Stop']);
  await atBothWidths(page, 'crash-loop');
});

// The first test started this job, so its agent has had time to measure it.
test("a real agent's figures are charted for its job, its allocation and its node", async () => {
  await runFile('idle', shellJob('idle', 'exec sleep 600'));
  const [{ ID, NodeID }] = await cluster.api('GET', '/v1/job/idle/allocations');
  const page = await signedIn('/ui');
  const memory = page.getByRole('figure', { name: 'Memory' }).locator('figcaption');
  for (const path of ['/ui/jobs/idle@default/usage', `/ui/allocations/${ID}`, `/ui/clients/${NodeID}`]) {
    await page.goto(path);
    const read = () => poll(page).then(() => memory.textContent({ timeout: 3000 }));
    await expect.poll(read).toMatch(/peak [\d.]+ [MG]iB, \d+% of (asked|capacity)/);
  }
  await photograph(page, 'node-usage');
});

test("a collected run's logs are still a press away", async () => {
  const text = shellJob('once', 'echo "disk is full" >&2; exit 4', {
    group: '\nrestart { attempts = 0 }\nreschedule { attempts = 0 }',
  });
  await runFile('once', text.replace('{', '{\n  type = "batch"'));
  const collect = async () => {
    await cluster.api('PUT', '/v1/system/gc');
    return (await cluster.api('GET', '/v1/jobs?prefix=once')).length;
  };
  await expect.poll(collect).toBe(0);
  const page = await signedIn('/ui/jobs/once@default');
  await shows(panel(page, 'Runs'), 'exited with code 4');
  await link(page, 'Logs').click();
  await shows(page.getByRole('log'), 'disk is full');
  await shows(page, 'The allocation has been collected');
});
