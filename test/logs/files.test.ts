import { appendFileSync, mkdirSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { awsAccess } from '../../src/agent/aws/access.ts';
import { MAX_LINE_BYTES } from '../../src/agent/cloudwatch/batch.ts';
import { LogGroup, streamName } from '../../src/agent/cloudwatch/log-group.ts';
import { Shipper } from '../../src/agent/cloudwatch/shipper.ts';
import { logTarget, taskDirectories } from '../../src/agent/host/layout.ts';
import { markLog, readMarks, thinned } from '../../src/agent/host/log-times.ts';
import { readJobLogs } from '../../src/agent/relay/job-logs.ts';
import { Log } from '../../src/client/job-logs/log.ts';
import { MAX_CHUNK_BYTES } from '../../src/protocol/relay.ts';
import { scratchForTest } from '../support/scratch.ts';
import { strictCloudWatch } from './strict-cloudwatch.ts';

const HOUR = 3_600_000;

/** An allocation of one task, as far as its logs go. The test writes its files as the shim would. */
function allocationIn(dataDir, allocId, jobId = 'web', ParentID = '') {
  const directories = taskDirectories(dataDir, allocId, 't');
  const logs = logTarget(directories);
  mkdirSync(logs.directory, { recursive: true });
  let [number, size] = [0, 0];
  const file = (n = number) => `${logs.directory}/stdout.${n}`;
  return {
    logs,
    ended: false,
    deps: { clock: { now: () => 0 } },
    record: { assignment: { namespace: 'default', jobId, allocId }, job: { ParentID } },
    tasks: [{ record: { name: 't' }, setup: { directories } }],
    print(text, at = Date.now()) {
      appendFileSync(file(), text);
      utimesSync(file(), at / 1000, at / 1000);
      size = markLog(logs, 'stdout', size);
    },
    rotate({ dropsLast = false } = {}) {
      if (dropsLast) rmSync(file());
      writeFileSync(`${logs.directory}/stdout.at`, `${++number} ${size}\n`);
      writeFileSync(file(), '');
    },
  };
}

test('a log gives each line whole and once, however its parts are cut or overlap', () => {
  const text = Buffer.from('one\n\né€ two\r\nthree');
  const cuts = fc.array(fc.tuple(fc.nat(text.length), fc.nat(4)));
  const gives = (steps) => {
    const log = new Log({}, 't', 'stdout', false);
    const lines = [];
    for (const [end, overlap] of [...steps.toSorted(([a], [b]) => a - b), [text.length, 0, true]]) {
      const data = text.subarray(Math.max(0, (log.offset ?? 0) - overlap), end);
      lines.push(...log.take({ data, end, left: text.length - end, final: false }).lines);
    }
    return [...lines, ...log.flush()].map((line) => Buffer.from(line).toString());
  };
  fc.assert(
    fc.property(cuts, (steps) => void expect(gives(steps)).toEqual(['one', '', 'é€ two\r', 'three'])),
    { seed: 1 },
  );
});

describe("a node's answer of many logs", () => {
  async function read(allocations, request = {}) {
    const agent = { find: (id) => allocations.find(({ record }) => record.assignment.allocId === id) };
    const logs = allocations.map(({ record }) => ({ allocId: record.assignment.allocId, task: 't', stream: 'stdout' }));
    const parts = await readJobLogs(agent, { namespace: 'default', jobId: 'web', logs, ...request }, 0);
    return parts.map((part) => part && Buffer.from(part.data, 'base64').toString());
  }

  test('starts at a time or at the last lines, always with a whole line, across rotation', async () => {
    const one = allocationIn(scratchForTest(), 'a');
    one.print('old\nbegun early, ', 1000);
    one.print('ended late\n', 6000);
    one.rotate();
    one.print('new\n', 11_000);
    const from = async (request) => (await read([one], request))[0];
    expect(await from({ since: 1000 })).toBe('old\nbegun early, ended late\nnew\n');
    expect(await from({ since: 1001 })).toBe('begun early, ended late\nnew\n');
    expect([await from({ since: 6001 }), await from({ since: 11_001 })]).toEqual(['new\n', '']);
    expect([await from({ lines: 0 }), await from({ lines: 1 }), await from({ lines: 9, since: 6001 })]).toEqual([
      '',
      'new\n',
      'new\n',
    ]);
    expect(await from({ lines: 2 })).toBe('begun early, ended late\nnew\n');
  });

  test("holds only the job's and its launches', and a chatty log starves no other", async () => {
    const directory = scratchForTest();
    const jobs = [['web'], ['web/periodic-1', 'web'], ['web/periodic-2'], ['other']];
    const all = jobs.map((job, n) => allocationIn(directory, `a${n}`, ...job));
    for (const [n, each] of all.entries()) each.print(n === 0 ? 'x'.repeat(MAX_CHUNK_BYTES) : 'quiet\n');
    const [chatty, ...rest] = await read(all);
    expect([chatty.length, ...rest]).toEqual([MAX_CHUNK_BYTES - 6, 'quiet\n', null, null]);
    expect(await read(all, { namespace: 'elsewhere' })).toEqual([null, null, null, null]);
  });
});

test('marks stay few, and leave no gap of more than 5 s or a hundredth of their age', () => {
  const { logs, print } = allocationIn(scratchForTest(), 'a');
  const now = Date.UTC(2026, 0, 8);
  const week = Array.from({ length: (7 * 24 * HOUR) / 5000 }, (_, n) => ({
    at: now - 7 * 24 * HOUR + n * 5000,
    size: n,
  }));
  const kept = thinned(thinned(week, now - 24 * HOUR), now);
  expect(kept.length).toBeLessThan(2000);
  expect(kept.slice(1).filter(({ at }, n) => at - kept[n].at > Math.max(5000, (now - at) / 100))).toEqual([]);
  writeFileSync(
    `${logs.directory}/stdout.times`,
    `${week
      .slice(-8000)
      .map(({ at }) => `${at} 0;\n`)
      .join('')}17\0\0\n`,
  );
  print('line\n', now);
  expect(statSync(`${logs.directory}/stdout.times`).size).toBeLessThan(20_000);
  expect(readMarks(logs, 'stdout').at(-1)).toEqual({ at: now, size: 5 });
});

describe('shipping to CloudWatch Logs', () => {
  async function shipping(others = []) {
    const cloudWatch = await strictCloudWatch();
    for (const [name, value] of Object.entries(cloudWatch.env)) vi.stubEnv(name, value);
    onTestFinished(() => void vi.unstubAllEnvs());
    const allocation = allocationIn(scratchForTest(), 'a');
    const said = [];
    const group = new LogGroup('tasks', async () => 'us-east-1', awsAccess(undefined));
    const start = () =>
      new Shipper(
        group,
        () => [...others, allocation],
        (level, text) => said.push(`${level}: ${text}`),
      );
    const events = () => cloudWatch.streams.get('default/web/a/t/stdout') ?? [];
    return { cloudWatch, allocation, said, start, events, lines: () => events().map(({ message }) => message) };
  }

  test('keeps within the count, the size and the span of a call', async () => {
    const { allocation, start, lines, events, said } = await shipping();
    const [now, many] = [Date.now(), Array.from({ length: 10_500 }, (_, n) => `${n}`)];
    const long = `x${'€'.repeat(MAX_LINE_BYTES / 2)}`;
    allocation.print('two days ago\r\n\n', now - 48 * HOUR);
    allocation.print(`${many.join('\n')}\n${long}\n`, now);
    allocation.print(Buffer.concat([Buffer.alloc(400_000, 0xff), Buffer.from('\n')]), now - HOUR);
    await start().catchUp();
    expect(said).toEqual([]);
    expect(lines().slice(0, 10_501)).toEqual(['two days ago', ...many]);
    expect(lines().slice(10_501).join('')).toBe(long + '\ufffd'.repeat(400_000));
    expect([events()[0].timestamp, events()[1].timestamp].map((at) => Math.round((now - at) / HOUR))).toEqual([48, 0]);
  });

  test('goes on after a restart, a rotation and an outage, and sends a last line without its newline', async () => {
    const { allocation, cloudWatch, start, lines, said } = await shipping();
    allocation.print('one\ntw');
    await start().catchUp();
    expect(lines()).toEqual(['one']);
    allocation.print('o\n');
    allocation.rotate();
    allocation.print('three\nlast');
    const shipper = start();
    cloudWatch.refusal = 'AccessDeniedException';
    for (const _ of [1, 2]) await shipper.catchUp();
    expect(shipper.addTo({ warnings: [] }).warnings).toEqual([expect.stringContaining('AccessDeniedException')]);
    cloudWatch.refusal = undefined;
    Object.assign(allocation, { ended: true }).record.endedAt = 0;
    expect([shipper.needs(allocation, 1), shipper.needs(allocation, HOUR)]).toEqual([true, false]);
    for (const each of [shipper, start()]) await each.catchUp();
    expect(shipper.needs(allocation, 1)).toBe(false);
    expect([lines(), shipper.addTo({ warnings: [] }).warnings]).toEqual([['one', 'two', 'three', 'last'], []]);
    expect(said).toEqual([expect.stringMatching(/^warn: cannot send/), 'info: logs reach CloudWatch Logs again']);
  });

  test('is not held back by one log that is refused', async () => {
    const refused = allocationIn(scratchForTest(), 'b');
    const { allocation, cloudWatch, start, lines } = await shipping([refused]);
    cloudWatch.refusedStream = 'default/web/b/t/stdout';
    refused.print('never\n');
    allocation.print('line\n'.repeat(10_001));
    await start().catchUp();
    expect(lines()).toHaveLength(10_001);
  });

  test('warns of the present refusal, and not of the first', async () => {
    const { allocation, cloudWatch, start } = await shipping();
    allocation.print('one\n');
    const shipper = start();
    for (const refusal of ['ServiceUnavailableException', 'AccessDeniedException']) {
      cloudWatch.refusal = refusal;
      await shipper.catchUp();
      expect(shipper.addTo({ warnings: [] }).warnings).toEqual([expect.stringContaining(refusal)]);
    }
  });

  test('says what rotation dropped first, and what was too old', async () => {
    const { allocation, start, lines, said } = await shipping();
    allocation.print('dropped\n');
    allocation.rotate({ dropsLast: true });
    allocation.print('ancient\n', Date.now() - 15 * 24 * HOUR);
    allocation.print('kept\n');
    await start().catchUp();
    expect(lines()).toEqual(['kept']);
    expect(said).toEqual([expect.stringContaining('too old'), expect.stringContaining('8 bytes of default/web/a')]);
  });

  test("names a stream as CloudWatch allows, whatever its job's name", () => {
    const name = streamName({
      namespace: 'n',
      jobId: `a:b*${'x'.repeat(600)}`,
      allocId: 'a',
      task: 't',
      stream: 'stdout',
    });
    expect(name).toMatch(/^n\/a_b\+x{495}\/a\/t\/stdout$/);
  });
});
