import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { apiForTest, refused } from './api.ts';
import { tryCapabilities } from './oracle/capabilities.ts';
import { tryNamespaces } from './oracle/namespaces.ts';
import { SHARED_ROUTES } from './oracle/routes.ts';

/** Drover is put through the trials that oracle/record.ts put Nomad 1.11.3 through. */

const recorded = (name) => JSON.parse(readFileSync(new URL(`oracle/${name}.json`, import.meta.url), 'utf8'));
/** Thousands of requests, on a machine that other tests may be keeping busy. */
const PATIENCE = { timeout: 120_000 };

async function drover() {
  const api = await apiForTest({ acl: true });
  await api.world.addNode();
  const send = (line, body, token) => api.send(line, body, token && { token });
  return { send, settle: () => api.world.settle() };
}

/** The only grants that reach more than in Nomad, which docs/api.md says too. */
const WIDER = {
  // A token with a rule for a namespace's variables already knows its name.
  'GET /v1/namespace/:id': /variable:\w+ /g,
  'GET /v1/namespaces': /variable:\w+ /g,
  // These judge the caller's own text and read nothing of the cluster, so a right in any namespace will do.
  'PUT /v1/jobs/parse': /^stranger /,
  'PUT /v1/validate/job': /^stranger /,
};

test('each route needs what it needs in Nomad', PATIENCE, async () => {
  const allowed = await tryCapabilities(await drover(), SHARED_ROUTES);
  for (const [route, extra] of Object.entries(WIDER)) {
    expect(allowed[route]).toMatch(extra);
    allowed[route] = allowed[route].replace(extra, '');
  }
  // Here a detachment is forced, and can lose data, so the right to mount is not enough for it.
  const stricter = { 'DELETE /v1/volume/csi/:id/detach': 'csi-write-volume namespace:write' };
  expect(allowed).toEqual({ ...recorded('capabilities'), ...stricter });
});

test('a namespace in the query and in the body is read as Nomad reads it', PATIENCE, async () => {
  const expected = recorded('namespaces');
  for (const request of Object.keys(expected).filter((each) => /parse|validate/.test(each))) {
    expected[request] = expected[request].map((row) => row.replace(/: \w+ >/g, ': default+prod+stage >'));
  }
  expect(await tryNamespaces(await drover())).toEqual(expected);
});

test.each([
  ['evaluate', { JobID: 'other' }, /^JobID: the body names "other", and the URL "web"/],
  ['scale', { Target: { Group: 'g', Job: 'other' } }, /^Target\.Job: /],
  ['revert', { Namespace: 'no/such' }, /^namespace: expected/],
  ['revert', { Namespace: '*' }, /is for lists/],
  ['revert', { Namespace: 7 }, /^Namespace: /],
])('a body that does not fit its URL is refused: %s %j', async (action, body, cause) => {
  const { send, run } = await apiForTest();
  await run('web');
  expect(await send(`PUT /v1/job/web/${action}`, body)).toEqual(refused(400, cause));
});
