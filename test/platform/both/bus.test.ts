import { expect, it } from 'vitest';
import { BUS_LIMITS, TOO_LARGE } from '../../../src/platform/bus.ts';
import { CLUSTER_PATIENCE } from '../../support/deployed.ts';
import { freshBus } from './subjects.ts';

const eventOf = (source, detail) => ({ source, detailType: 'Test', detail: JSON.stringify(detail), at: Date.now() });

it('gives a rule the events of its source, though they are more than one call holds', async () => {
  const { bus, source, heard } = await freshBus();
  const details = Array.from({ length: BUS_LIMITS.entries + 3 }, (_, n) => ({ n, text: 'é"<' }));
  const events = [eventOf('stranger', { n: -1 }), ...details.map((each) => eventOf(source, each))];
  expect(await bus.put(events)).toEqual(events.map(() => undefined));
  const sorted = async () => (await heard()).toSorted((a, b) => a.detail.n - b.detail.n);
  await expect.poll(sorted, CLUSTER_PATIENCE).toEqual(details.map((detail) => ({ detailType: 'Test', detail })));
});

it('fails an event that is too large by itself, and drops no repeat', async () => {
  const { bus, source, heard } = await freshBus();
  const [small, large] = [eventOf(source, { n: 1 }), eventOf(source, { text: 'x'.repeat(BUS_LIMITS.bytes) })];
  expect(await bus.put([small, large, small])).toEqual([undefined, TOO_LARGE, undefined]);
  await expect.poll(heard, CLUSTER_PATIENCE).toMatchObject([{ detail: { n: 1 } }, { detail: { n: 1 } }]);
});
