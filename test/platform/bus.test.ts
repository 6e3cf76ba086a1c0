import { expect, test } from 'vitest';
import { EventBridgeBus } from '../../src/platform/aws/bus.ts';
import { EmbeddedBus } from '../../src/platform/embedded/bus.ts';
import { serve } from '../agent/real-node.ts';

/** No emulator fails an entry, so the adapter meets that here, in the words of the API's reference. */

const eventOf = (detail) => ({ source: 's', detailType: 'Test', detail, at: 0 });
const MIXED = ['{}', 'not JSON', '{}'].map(eventOf);

async function busAnswering(answer) {
  const sizes = [];
  const { url } = await serve((_, body, response) => {
    const { Entries } = JSON.parse(body);
    sizes.push(Entries.length);
    const [status, reply] = answer(Entries);
    response.writeHead(status).end(JSON.stringify(reply));
  });
  const credentials = { accessKeyId: 'test', secretAccessKey: 'test' };
  return { sizes, bus: new EventBridgeBus({ endpoint: url, region: 'us-east-1', credentials }) };
}

const judged = (entries) => [
  200,
  { Entries: entries.map(({ Detail }) => (Detail[0] === '{' ? { EventId: 'id' } : { ErrorCode: 'MalformedDetail' })) },
];

test('an entry can fail under HTTP 200, on both platforms', async () => {
  for (const bus of [(await busAnswering(judged)).bus, new EmbeddedBus()])
    expect(await bus.put(MIXED)).toEqual([undefined, 'MalformedDetail', undefined]);
});

test("a call holds no more than EventBridge's limit in bytes", async () => {
  const { bus, sizes } = await busAnswering(judged);
  await bus.put(Array.from({ length: 5 }, () => eventOf(JSON.stringify({ text: 'x'.repeat(100_000) }))));
  expect(sizes.sort()).toEqual([1, 2, 2]);
});

test('a refused call fails each of its entries, with one try', async () => {
  const { bus, sizes } = await busAnswering(() => [400, { __type: 'ThrottlingException' }]);
  expect([await bus.put(MIXED), sizes]).toEqual([Array(3).fill('ThrottlingException'), [3]]);
});
