import { onTestFinished } from 'vitest';
import { handler as api } from '../../functions/api.ts';
import { ensureConsole } from '../../scripts/bundles.ts';
import { listen } from '../../src/dev/gateway.ts';
import { apiRoute } from '../../src/dev/routes.ts';
import { apiForTest } from '../api/api.ts';
import { FakeAgent } from '../control/fake-agent.ts';
import { fingerprintOf } from '../control/fixtures.ts';
import { button, newPage } from './browser.ts';

const UNMEASURED = { Start: 0, StepMs: 30_000, Series: [], NodesAsked: 1, Nodes: 1, Problems: [] };

/** The real API in front of a control plane in memory. Its scheduler runs only when the test calls `settle`. */
export const staged = async (options = {}, ofBrowser = {}) =>
  served(await apiForTest({ startAt: Date.now(), ...options }), ofBrowser);

export async function served(calls, ofBrowser = {}) {
  await ensureConsole();
  const { platform } = calls;
  const gateway = await listen({ port: 0, route: apiRoute(platform, { api, sync: api }), log: platform.log });
  onTestFinished(() => gateway.close());
  const page = await newPage(gateway.origin, ofBrowser);
  // A fake agent answers no question, and a request that waited for one would move the test's clock under it.
  await page.route(/\/usage\/(node|allocation)\//, (route) => route.fulfill({ json: UNMEASURED }));
  return { ...calls, address: gateway.origin, page };
}

export async function addNode(world, name, options) {
  const agent = await new FakeAgent(world.platform, fingerprintOf(name, options)).join();
  world.agents.push(agent);
  return agent;
}

export async function signIn(page, path, token) {
  await page.goto(path);
  await page.getByLabel('Token').fill(token);
  await page.keyboard.press('Enter');
  await button(page, 'Sign out').waitFor();
}

/** Makes the page read everything again now, as it does when its tab is shown. */
export const poll = (page) => page.evaluate(() => document.dispatchEvent(new Event('visibilitychange')));

/** Does something after the page has sent a write, and before the server sees it. */
export const justBefore = (page, path, act) =>
  page.route(
    (url) => url.pathname === path,
    (route) => act().then(() => route.continue()),
    { times: 1 },
  );
