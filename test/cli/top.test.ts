import { expect, onTestFinished, test, vi } from 'vitest';
import { inTurn, refusal, scriptedApi, uuid } from './scripted-api.ts';

const NODES = 'GET /drover/v1/usage/nodes';
const SIZE = { CPU: 1000, MemoryMB: 1024 };
const usageOf = (Name) => ({
  ...{ At: 0, Total: 1 },
  Nodes: [{ ID: uuid('a'), Name, Capacity: SIZE, Asked: SIZE, Usage: 'missing' }],
});

test('a watch outlasts an outage of the API', async () => {
  const outage = Array.from({ length: 8 }, () => refusal(500));
  const api = await scriptedApi({ [NODES]: inTurn(usageOf('before'), ...outage, usageOf('after')) });
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const watching = api.launch('top --nodes --watch');
  let code: number | undefined;
  watching.done.then((exited) => {
    code = exited;
  });
  while (code === undefined && !watching.stdout().includes('after')) {
    await new Promise(setImmediate);
    vi.advanceTimersByTime(10);
  }
  watching.interrupt();
  expect([await watching.done, watching.stderr()]).toEqual([130, '']);
});

test('a limit past what a reply holds asks for all that it does', async () => {
  const api = await scriptedApi({ [NODES]: usageOf('n0') });
  expect(await api.drover('top --nodes --limit 5000')).toMatchObject({ code: 0 });
  expect(api.calls(NODES)).toMatchObject([{ query: { limit: '2000' } }]);
});
