import { expect, test } from 'vitest';
import { atBothWidths, button, confirm, focused, link, panel, shows } from './browser.ts';
import { justBefore, poll, signIn, staged } from './staged.ts';

const EDIT = '/ui/jobs/web@default/edit';
const VARIABLES = 'greeting = "hello"';
const OVERTAKEN = 'Someone else has changed this job';
const FILE = `variable "greeting" {}

job "web" {
  group "g" {
    count = 2
    task "t" {
      driver = "raw_exec"
      env { SAY = var.greeting }
      config { command = "one" }
      resources { memory = 100 }
    }
  }
}
`;
const MINE = FILE.replace('memory = 100', 'memory = 200');
const THEIRS = FILE.replace('"one"', '"two"');

async function editing(options = {}) {
  const stage = await staged(options);
  const { world, page, ok } = stage;
  await world.addNode();
  const submit = async (Source) => {
    const Job = await ok('PUT /v1/jobs/parse', { JobHCL: Source, Variables: VARIABLES });
    await ok('PUT /v1/jobs', { Job, Submission: { Source, Variables: VARIABLES, Format: 'hcl2' } });
  };
  await submit(FILE);
  await (options.acl ? signIn(page, EDIT, stage.secrets.managementToken) : page.goto(EDIT));
  const text = page.getByLabel('Job text');
  await text.waitFor();
  const stored = async () => {
    const [{ Count, Tasks }] = (await world.view('web')).job.TaskGroups;
    return { count: Count, command: Tasks[0].Config.command, memory: Tasks[0].Resources.MemoryMB };
  };
  const scale = (Count) => ok('PUT /v1/job/web/scale', { Target: { Group: 'g' }, Count });
  return { ...stage, submit, text, stored, scale };
}

async function planAndRun(page) {
  await button(page, 'Plan').click();
  await confirm(page, 'Run');
}

test("a draft that another's version has overtaken cannot be run until its author has seen the change", async () => {
  const { page, text, submit, stored } = await editing();
  await text.fill(MINE);
  await link(page, 'Overview').click();
  await submit(THEIRS);
  await atBothWidths(page, 'draft-elsewhere');
  await link(page, 'edits to web').click();
  await shows(panel(page, OVERTAKEN), 'began from version 0, and the job is now at version 1');
  await shows(panel(page, OVERTAKEN), /\+ +command = two/);
  expect(await text.inputValue()).toBe(MINE);
  await atBothWidths(page, 'overtaken');

  // Neither typing on nor a reload settles it.
  await text.fill(MINE.replace('"one"', '"two"'));
  await page.reload();
  await panel(page, OVERTAKEN).waitFor();
  expect(await button(page, 'Run').count()).toBe(0);
  await confirm(page, 'Keep my text');
  await planAndRun(page);
  expect(await stored()).toEqual({ count: 2, command: 'two', memory: 200 });
});

test('an open editor follows the job until something is typed, and again once that is discarded', async () => {
  const { page, text, submit } = await editing();
  await submit(THEIRS);
  await poll(page);
  await expect.poll(() => text.inputValue()).toBe(THEIRS);
  await text.fill(`${THEIRS}# mine\n`);
  await submit(`# theirs\n${THEIRS}`);
  await poll(page);
  await panel(page, OVERTAKEN).waitFor();
  expect(await focused(page)).toBe('Job text');
  await confirm(page, 'Discard edits');
  expect(await text.inputValue()).toBe(`# theirs\n${THEIRS}`);
});

test('a version that lands before the page has heard of it is not planned over', async () => {
  const { page, text, submit } = await editing();
  await text.fill(MINE);
  await justBefore(page, '/v1/job/web/plan', () => submit(THEIRS));
  await button(page, 'Plan').click();
  await panel(page, OVERTAKEN).waitFor();
  await confirm(page, 'Keep my text');
  expect(await button(page, 'Run').isDisabled()).toBe(true);
});

test('a draft outlives a reload, leaving asks first, and signing out discards it', async () => {
  const { page, text, secrets } = await editing({ acl: true });
  const asked = [];
  page.on('dialog', (dialog) => asked.push(dialog.type()));
  await text.click();
  await page.reload();
  expect(asked).toEqual([]);
  await text.click();
  await text.fill(MINE);
  await page.reload();
  expect(await text.inputValue()).toBe(MINE);
  expect(asked).toEqual(['beforeunload']);

  await confirm(page, 'Sign out');
  expect(await page.evaluate(() => JSON.stringify([sessionStorage, localStorage]))).not.toContain('memory');
  await signIn(page, EDIT, secrets.managementToken);
  expect(await text.inputValue()).toBe(FILE);
});

test('a scaled job opens as its file, and an edit keeps the scaled count unless told not to', async () => {
  const { page, text, stored, scale } = await editing();
  await scale(5);
  await page.reload();
  expect(await text.inputValue()).toBe(FILE);
  expect(await page.getByLabel('Variables').inputValue()).toBe(VARIABLES);
  await text.fill(MINE);
  await scale(4);
  await page.reload();
  await button(page, 'Plan').click();
  await shows(panel(page, 'Plan'), 'g is at 4, and the file says 2');
  expect(await page.getByText('stored file does not give').count()).toBe(0);
  await atBothWidths(page, 'scaled');
  await confirm(page, 'Run');
  expect(await stored()).toEqual({ count: 4, command: 'one', memory: 200 });

  await link(page, 'Edit').click();
  await button(page, 'Plan').click();
  await page.getByLabel('Keep the scaled count').click();
  await shows(panel(page, 'Plan'), '2 to stop');
  await text.fill(MINE.replace('count = 2', 'count = 3'));
  await planAndRun(page);
  expect((await stored()).count).toBe(3);
});

test('an edit of comments alone is saved', async () => {
  const { page, text } = await editing();
  await text.fill(`# Owned by the shop team\n${FILE}`);
  await button(page, 'Plan').click();
  await shows(panel(page, 'Plan'), 'Only the text changes.');
  await confirm(page, 'Run');
  await shows(page.getByRole('status'), 'Saved the text of web');
  await page.goto(EDIT);
  expect(await text.inputValue()).toBe(`# Owned by the shop team\n${FILE}`);
});

test('a plan says when it would start a stopped job, or replace one that was not opened', async () => {
  const { page, text, world } = await editing();
  await button(page, 'Plan').click();
  await shows(panel(page, 'Plan'), 'The job itself is unchanged.');
  await world.stop('web');
  await poll(page);
  await shows(panel(page, 'Plan'), 'The job has changed since the plan');
  await button(page, 'Plan').click();
  await shows(panel(page, 'Plan'), 'The job is stopped, and this starts it again.');
  expect(await page.getByText('stored file does not give').count()).toBe(0);

  await link(page, 'Run a job').click();
  await shows(page, 'Plan before you run');
  await text.fill(MINE);
  await page.getByLabel('Variables').fill(VARIABLES);
  await button(page, 'Plan').click();
  await shows(panel(page, 'Plan'), 'exists already, and this replaces it.');
});

test('a scale or a revert that loses a race says so in plain words, and changes nothing', async () => {
  const { page, stored, scale } = await editing();
  await link(page, 'Status').click();
  await justBefore(page, '/v1/job/web/scale', () => scale(5));
  await confirm(page, 'Scale');
  await shows(page.getByRole('status'), 'Someone else has just changed this job');

  await page.goto('/ui/jobs/web@default/versions');
  await justBefore(page, '/v1/job/web/revert', () => scale(6));
  await confirm(page, 'Revert');
  await shows(page.getByRole('status'), 'Someone else has just changed this job');
  expect((await stored()).count).toBe(6);
});

test('a version whose change is not in its file, as with a variable from the environment, draws a warning', async () => {
  const { page, text, ok } = await editing();
  await text.fill(MINE);
  await button(page, 'Plan').click();
  await shows(panel(page, 'Plan'), 'MemoryMB = 200');
  expect(await page.getByText('stored file does not give').count()).toBe(0);

  const Job = await ok('PUT /v1/jobs/parse', { JobHCL: FILE, Variables: 'greeting = "goodbye"' });
  await ok('PUT /v1/jobs', { Job, Submission: { Source: FILE, Variables: VARIABLES, Format: 'hcl2' } });
  await page.reload();
  await button(page, 'Plan').click();
  await button(page, 'Run').click();
  await shows(page.getByRole('dialog'), 'stored file does not give');
  await atBothWidths(page, 'drifted');
});
