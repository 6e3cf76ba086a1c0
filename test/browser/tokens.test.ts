import { expect, test } from 'vitest';
import { jobOf } from '../control/fixtures.ts';
import { atBothWidths, button, link, panel, shows } from './browser.ts';
import { poll, signIn, staged } from './staged.ts';

const OFFERED = 'main button:not([aria-pressed], [aria-disabled=true])';
const READ = 'namespace "default" { policy = "read" }\nnode { policy = "read" }';
const only = (...capabilities) =>
  `namespace "default" { capabilities = ${JSON.stringify(['read-job', ...capabilities])} }\nnode { policy = "read" }`;

/** A job that waits for promotion and one that is stopped, seen with a token that has one policy. */
async function holding(Rules) {
  const stage = await staged({ acl: true });
  const { world, page, ok } = stage;
  const agent = await world.addNode();
  for (const image of ['one', 'two']) await world.run(jobOf('payroll', { image, Update: { Canary: 1 } }));
  await world.run(jobOf('old'));
  await world.stop('old');
  const setPolicy = (rules) => ok('PUT /v1/acl/policy/held', { Rules: rules });
  await setPolicy(Rules);
  const { SecretID } = await ok('PUT /v1/acl/token', { Type: 'client', Policies: ['held'] });
  await signIn(page, '/ui', SecretID);
  const [{ id }] = await world.live('payroll');
  const pages = [
    ['/ui/jobs/payroll@default', '1 canary'],
    ['/ui/jobs/payroll@default/versions', 'The first version.'],
    ['/ui/jobs/payroll@default/edit', 'Job file'],
    ['/ui/jobs/old@default', 'is stopped'],
    [`/ui/allocations/${id}`, 'Task t'],
    [`/ui/clients/${agent.id}`, 'Attributes'],
  ];
  return { ...stage, setPolicy, pages };
}

test.each([
  ['read', READ, ''],
  ['write elsewhere', `${READ}\nnamespace "other" { policy = "write" }`, ''],
  ['scale', only('scale-job'), 'Scale'],
  ['stop but not purge', only('deregister-job'), 'Stop'],
  ['plan but not run', only('plan-job'), 'Plan'],
  ['restart', only('alloc-lifecycle'), 'Restart, Stop'],
  ['write nodes', `${READ}\n`.replace('node { policy = "read"', 'node { policy = "write"'), 'Make ineligible, Drain'],
  ['submit', only('submit-job'), 'Stop, Scale, Promote, Fail, Stop, Revert, Stop, Plan, Run, Purge'],
])('a token that may %s is offered that and no more', async (name, rules, expected) => {
  const { page, pages } = await holding(rules);
  const offered = [];
  for (const [path, drawn] of pages) {
    await page.goto(path);
    await shows(page, drawn);
    offered.push(...(await page.locator(OFFERED).allTextContents()));
    if (name === 'read') await atBothWidths(page, `read-only-${drawn.replace(/\W/g, '')}`);
  }
  expect(new Set(offered)).toEqual(new Set(expected.split(', ').filter(Boolean)));
});

test('what a token may no longer read or do leaves every page', async () => {
  const { page, pages, setPolicy } = await holding(READ);
  const NOTHING = 'namespace "other" { policy = "deny" }';
  for (const [path, drawn] of [['/ui', 'CPU allocated'], ...pages]) {
    await setPolicy(READ);
    await page.goto(path);
    await shows(page, drawn);
    if (path === '/ui') await link(panel(page, 'Waiting'), 'payroll').waitFor();
    await setPolicy(NOTHING);
    await poll(page);
    await shows(page, 'This token may not read');
    await expect.poll(() => page.locator('main :is(a, table, textarea, .figure, .status)').count()).toBe(0);
    expect(await page.title()).not.toContain('payroll');
  }

  await setPolicy(only('submit-job'));
  await page.goto('/ui/jobs/payroll@default');
  await link(page, 'Run a job').waitFor();
  await button(page, 'Stop').click();
  await setPolicy(READ);
  await poll(page);
  await expect.poll(() => page.locator(OFFERED).count()).toBe(0);
  await link(page, 'Run a job').waitFor({ state: 'detached' });
  await page.goto('/ui/run');
  await shows(page, 'This token may not plan or run a job');
});

test('a token for one named job has working pages of it, and sees no other', async () => {
  const { page } = await holding(
    'namespace "default" {\n job "payroll" { capabilities = ["read-job", "scale-job"] }\n}',
  );
  await link(panel(page, 'Jobs'), 'payroll').waitFor();
  expect(await link(page, 'old').count()).toBe(0);
  await link(page, 'Timeline').click();
  await shows(page, 'Job "payroll" was submitted');
  expect(await page.getByText('"old"').count()).toBe(0);

  await page.goto('/ui/jobs/payroll@default');
  await shows(page, '1 canary');
  expect(await page.locator(OFFERED).allTextContents()).toEqual(['Scale']);
  for (const [tab, text] of [
    ['Usage', 'Nothing was measured'],
    ['Runs', 'No runs'],
    ['Timeline', 'was submitted'],
    ['Versions', 'The first version.'],
  ]) {
    await link(page.getByRole('navigation', { name: 'Job' }), tab).click();
    await shows(page, text);
  }
  await page.goto('/ui/jobs/old@default');
  await shows(page, 'the token has that only for other jobs');
});
