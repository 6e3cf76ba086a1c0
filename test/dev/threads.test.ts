import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { MessageChannel } from 'node:worker_threads';
import { expect, it, onTestFinished, vi } from 'vitest';
import { ThreadLink } from '../../src/dev/thread-link.ts';
import { FunctionThreads } from '../../src/dev/threads.ts';
import { embeddedPlatform } from '../../src/platform/embedded/platform.ts';
import { Contended, InvalidCall, Refused } from '../../src/platform/table.ts';
import { scratchForTest } from '../support/scratch.ts';

/** Stands in for a function, and does what its event says. */
const FUNCTION = `
  import { parentPort } from 'node:worker_threads';
  parentPort.on('message', ({ id, call }) => {
    while (call === 'freeze');
    if (call === 'crash') throw new Error('it broke');
    parentPort.postMessage({ id, result: call });
  });
`;

function threadsForTest(most) {
  const path = join(scratchForTest(), 'function.mjs');
  writeFileSync(path, FUNCTION);
  const threads = new FunctionThreads(pathToFileURL(path).href, embeddedPlatform(), 'schedule', most);
  onTestFinished(() => threads.close());
  return threads;
}

it('replaces a thread that crashes', async () => {
  const threads = threadsForTest(1);
  await expect(threads.invoke('crash')).rejects.toThrow('the schedule worker was stopped: it broke');
  expect(await threads.invoke('next')).toBe('next');
});

it("answers beside a frozen thread, and stops that one at the function's timeout", async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const threads = threadsForTest(2);
  const frozen = threads.invoke('freeze').catch(({ message }) => message);
  expect(await threads.invoke('beside')).toBe('beside');
  vi.runAllTimers();
  expect(await frozen).toContain('it took more than 20 s');
});

it.each([
  new Refused([{ operation: 1, condition: 'one writer per job', found: { pk: 'a', sk: 'b' } }]),
  new Contended('throttled'),
  new InvalidCall('too large'),
])("carries the table's $name between threads", async (error) => {
  const { port1, port2 } = new MessageChannel();
  onTestFinished(() => port1.close());
  new ThreadLink(port1, () => Promise.reject(error));
  const received = await new ThreadLink(port2, () => {}).call('write').catch((each) => each);
  expect(received).toBeInstanceOf(error.constructor);
  expect({ ...received }).toEqual({ ...error });
});
