import { expect, test } from 'vitest';
import { jobOf, MINUTE } from '../control/fixtures.ts';
import { atBothWidths, button, confirm, panel, photograph, shows } from './browser.ts';
import { poll, signIn, staged } from './staged.ts';

test('a periodic job is launched by hand', async () => {
  const { world, page, get } = await staged();
  await world.addNode();
  await world.run(jobOf('backup', {}, { Type: 'batch', Periodic: { Specs: ['0 0 29 2 *'] } }));
  await page.goto('/ui/jobs/backup@default');
  await confirm(page, 'Launch now');
  await shows(panel(page, 'Launches'), /^periodic-\d+$/);
  expect((await get('/v1/jobs')).map(({ ParentID }) => ParentID)).toEqual(['', 'backup']);
  await confirm(page, 'Stop');
  await button(page, 'Launch now').waitFor({ state: 'detached' });
});

const EACH_MINUTE = { Type: 'batch', Periodic: { Specs: ['* * * * *'] } };

test('a schedule is paused and resumed, and the times between are not launched', async () => {
  const { world, page, get } = await staged();
  const launches = async () => (await get('/v1/jobs')).filter(({ ParentID }) => ParentID).length;
  await world.addNode();
  await world.run(jobOf('backup', {}, EACH_MINUTE));
  await page.goto('/ui/jobs/backup@default');
  await confirm(page, 'Pause');
  await shows(page, '* * * * * in UTC (paused)');
  await shows(panel(page, 'Explanation'), 'is paused. To let it launch again: drover job periodic resume backup.');
  await shows(page.getByRole('main'), /^paused$/);
  await atBothWidths(page, 'paused');
  await world.pass(3 * MINUTE);
  expect(await launches()).toBe(0);

  await page.goto('/ui');
  await shows(panel(page, 'Jobs'), /^paused$/);
  await page.goto('/ui/jobs/backup@default');
  await confirm(page, 'Resume');
  await shows(panel(page, 'Explanation'), 'launches next');
  await world.pass(MINUTE);
  expect(await launches()).toBe(1);
});

test('a question about pausing is withdrawn if someone else pauses first, and a reader may not resume', async () => {
  const { world, page, ok } = await staged({ acl: true });
  const grant = (policy) => ok('PUT /v1/acl/policy/held', { Rules: `namespace "default" { policy = "${policy}" }` });
  await world.run(jobOf('backup', {}, EACH_MINUTE));
  await grant('write');
  const { SecretID } = await ok('PUT /v1/acl/token', { Type: 'client', Policies: ['held'] });
  await signIn(page, '/ui/jobs/backup@default', SecretID);
  await button(page, 'Pause').click();
  await ok('PUT /drover/v1/job/backup/pause');
  await poll(page);
  await shows(page, 'Nothing was done');
  expect(await page.getByRole('dialog').count()).toBe(0);

  await grant('read');
  await poll(page);
  await expect.poll(() => button(page, 'Resume').getAttribute('title')).toContain('submit-job');
});

test('a dispatch carries its meta and its payload byte for byte, and is made once', async () => {
  const { world, page, get } = await staged();
  const ParameterizedJob = { Payload: 'required', MetaRequired: ['customer'], MetaOptional: ['format', 'locale'] };
  await world.run(jobOf('invoice', {}, { Type: 'batch', ParameterizedJob, Meta: { format: 'pdf' } }));
  const dialog = page.getByRole('dialog');
  const open = async (customer) => {
    await page.goto('/ui/jobs/invoice@default');
    await button(page, 'Dispatch').click();
    await dialog.getByLabel('customer').fill(customer);
  };
  const dispatched = async () => {
    await page.waitForURL(/dispatch-/);
    const { Meta, Payload } = await get(`/v1/job/${/jobs\/(.*)@/.exec(page.url())[1]}`);
    return { Meta, payload: Buffer.from(Payload, 'base64') };
  };
  const attach = (buffer) => dialog.getByLabel('or a file').setInputFiles({ name: 'in.bin', mimeType: 'x/y', buffer });

  await open('<b>Zoë</b>');
  await button(dialog, 'Dispatch').click();
  expect(await dialog.locator('textarea:invalid').count()).toBe(1);
  await dialog.getByLabel('Payload').fill('{"sum": "5 €"}');
  await shows(dialog, '16 of 16,384 bytes');
  await photograph(page, 'dispatch', {});
  await atBothWidths(page, 'dispatch');
  // The first reply is lost, after the job has been made.
  await page.route(/\/dispatch\?/, (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await button(dialog, 'Dispatch').click();
  await shows(dialog, 'Cannot reach');
  await button(dialog, 'Dispatch').click();
  expect(await dispatched()).toEqual({
    Meta: { customer: '<b>Zoë</b>', format: 'pdf' },
    payload: Buffer.from('{"sum": "5 €"}'),
  });
  expect(await get('/v1/jobs')).toHaveLength(2);

  await open('acme');
  await dialog.getByLabel('format').fill('csv');
  await attach(Buffer.alloc(16_385));
  await button(dialog, 'Dispatch').click();
  await shows(dialog, 'The payload is too large: 16,385 of 16,384 bytes.');
  await button(dialog, 'Remove file').click();
  const bytes = Buffer.alloc(16_384, Buffer.from([0xef, 0xbb, 0xbf, 0, 0xff, 13, 10]));
  await attach(bytes);
  await button(dialog, 'Dispatch').click();
  expect(await dispatched()).toEqual({ Meta: { customer: 'acme', format: 'csv' }, payload: bytes });
});
