import { expect, test } from 'vitest';
import { atBothWidths, button, confirm, link, panel, photograph, shows } from './browser.ts';
import { justBefore, poll, signIn, staged } from './staged.ts';

const PATH = 'nomad/jobs/checkout';
const PAGE = `/ui/variables/var/${PATH}@default`;
const CERTIFICATE = '-----BEGIN s3cret-----\r\nMIIB\r\n-----END-----\r\n';

const everythingShown = (page) =>
  page.evaluate(() => document.body.textContent + [...document.querySelectorAll('textarea')].map(({ value }) => value));

test('a variable is made, read, changed, reverted and deleted, and its values are kept nowhere', async () => {
  const { page, get, ok } = await staged();
  const addresses = [];
  page.on('request', (request) => addresses.push(request.url()));
  const items = async () => (await get(`/v1/var/${PATH}`)).Items;

  await page.goto('/ui/variables');
  await shows(page, 'No variables that this token may list');
  await button(page, 'New variable').click();
  await page.getByLabel('Path').fill(PATH);
  await page.getByLabel('Key 1').fill('DB_PASSWORD');
  await page.getByLabel('Value of DB_PASSWORD').fill('<i>s3cret</i>');
  await button(page, 'Add item').click();
  await page.getByLabel('Key 2').fill('DB_PASSWORD');
  await shows(page, 'The key "DB_PASSWORD" is there twice.');
  expect(await button(page, 'Create').isDisabled()).toBe(true);
  await page.getByLabel('Key 2').fill('__proto__');
  await atBothWidths(page, 'variable-new');
  await confirm(page, 'Create');
  expect(Object.entries(await items())).toEqual([
    ['DB_PASSWORD', '<i>s3cret</i>'],
    ['__proto__', ''],
  ]);

  await button(page, 'Show DB_PASSWORD').waitFor();
  expect(await everythingShown(page)).not.toContain('s3cret');
  await button(page, 'Show DB_PASSWORD').press('Enter');
  await shows(panel(page, 'Items'), '<i>s3cret</i>');
  await ok(`PUT /v1/var/${PATH}`, { Items: { DB_PASSWORD: 's3cret-2', TLS_KEY: CERTIFICATE, TLS_CA: CERTIFICATE } });
  await poll(page);
  await shows(panel(page, 'Versions'), 'added TLS_CA, TLS_KEY; changed DB_PASSWORD; removed __proto__');
  expect(await everythingShown(page)).not.toContain('s3cret');

  await button(page, 'Edit').click();
  expect(await everythingShown(page)).not.toContain('s3cret');
  await button(page, 'Change TLS_KEY').click();
  await page.getByLabel('Value of TLS_KEY').fill('s3cret\nnew\n');
  await link(page, 'Variables').click();
  await link(page, PATH).click();
  const kept = await page.evaluate(async () => JSON.stringify([localStorage, sessionStorage, await caches.keys()]));
  await atBothWidths(page, 'variable-edit');
  await confirm(page, 'Save');
  expect(await items()).toEqual({ DB_PASSWORD: 's3cret-2', TLS_KEY: 's3cret\r\nnew\r\n', TLS_CA: CERTIFICATE });

  const second = page.getByRole('listitem', { name: 'Version 2' });
  await button(second, 'Items').click();
  await button(second, 'Show TLS_KEY').click();
  await photograph(page, 'variable');
  await atBothWidths(page, 'variable');
  await button(second, 'Revert').click();
  await button(page.getByRole('dialog'), 'Revert').click();
  await shows(page, 'Version 4');
  expect((await items()).TLS_KEY).toBe(CERTIFICATE);

  await confirm(page, 'Delete');
  await shows(page, 'No variables that this token may list');
  expect(kept + addresses).not.toContain('s3cret');
});

test("nobody else's change to a variable is lost unseen, and a conflict shows no value", async () => {
  const { page, get, ok } = await staged();
  const put = (Items) => ok(`PUT /v1/var/${PATH}`, { Items });
  await put({ HOST: 'a', PASSWORD: 'one' });
  await page.goto(PAGE);
  await button(page, 'Edit').click();
  await button(page, 'Change PASSWORD').click();
  await page.getByLabel('Value of PASSWORD').fill('mine');
  await justBefore(page, `/v1/var/${PATH}`, () => put({ HOST: 's3cret', PASSWORD: 's3cret', PORT: '1' }));
  await confirm(page, 'Save');
  await shows(page.getByRole('alert'), 'added PORT; changed HOST, PASSWORD. You both changed PASSWORD');
  expect(await everythingShown(page)).not.toContain('s3cret');
  expect(await button(page, 'Save').isDisabled()).toBe(true);
  await atBothWidths(page, 'variable-conflict');
  await button(page, 'Keep my edits').click();

  await ok(`DELETE /v1/var/${PATH}`);
  await poll(page);
  await button(page, 'Make it again').click();
  await confirm(page, 'Save');
  expect((await get(`/v1/var/${PATH}`)).Items).toEqual({ HOST: 's3cret', PASSWORD: 'mine', PORT: '1' });

  await page.goto('/ui/variables/new');
  await page.getByLabel('Path').fill(PATH);
  await page.getByLabel('Key 1').fill('K');
  await button(page, 'Create').click();
  await button(page.getByRole('dialog'), 'Create').click();
  await shows(page.getByRole('dialog'), 'There is already a variable at this path');
  expect(await everythingShown(page)).not.toContain('s3cret');
});

test('a token with some paths of one namespace is shown those, and told what it may not do', async () => {
  const { page, ok, tokenWith } = await staged({ acl: true });
  await ok('PUT /v1/namespace/shop', {});
  for (const path of ['seen/a', 'blind/a', 'other'])
    await ok(`PUT /v1/var/${path}?namespace=shop`, { Items: { k: 'v' } });
  const rules = `namespace "shop" {
    variables {
      path "seen/*" { capabilities = ["read"] }
      path "blind/*" { capabilities = ["write", "list"] }
    }
  }`;
  await signIn(page, '/ui/variables', await tokenWith(rules));
  await link(page, 'seen/a').click();
  await button(page, 'Show k').waitFor();
  await button(page, 'Edit').press('Enter');
  await shows(page.getByRole('status'), 'This token may not do that. It needs write on the variable.');
  await page.goBack();
  await link(page, 'blind/a').waitFor();
  expect(await link(page, 'other').count()).toBe(0);
  await link(page, 'blind/a').click();
  await shows(page, 'This token may not read the items');
  await button(page, 'Edit').click();
  await shows(page, 'what you save replaces all of them');
  await link(page, 'Variables').click();
  await button(page, 'New variable').click();
  expect(await page.getByLabel('Namespace').inputValue()).toBe('shop');
});
