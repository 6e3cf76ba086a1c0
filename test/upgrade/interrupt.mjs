// node --import tsx interrupt.mjs RELEASE DATA_DIR NODE_ID JOB_JSON
//
// With the release's own code, leaves in a stopped cluster's store the rows that live for only a moment: work that no
// function has picked up, and a relayed request. Prints the kinds of record that the store then holds.
import { randomUUID } from 'node:crypto';

const [release, dataDir, nodeId, job] = process.argv.slice(2);
const released = (path) => import(`${release}/src/${path}.ts`);

const { store } = await (await released('dev/data-directory')).openDataDirectory(dataDir);
const platform = (await released('platform/embedded/platform')).embeddedPlatform({ store });

const { prepareJob } = await released('model/job/prepare');
await (await released('control/jobs')).submitJob(platform, prepareJob(JSON.parse(job)).job);
await (await released('control/nodes')).applyMeta(platform, nodeId, [['set', 'while stopped']]);

const { putAnswer, putRequest } = await released('store/requests');
const request = { id: randomUUID(), nodeId, action: { kind: 'nodeStats' }, expiresAt: Date.now() + 60_000 };
await platform.table.write([putRequest(request), putAnswer(request, { ok: true, result: null })]);

const { decode, startingWith } = await released('platform/embedded/store');
const rows = ['table', 'leases'].flatMap((table) => [...store.scan(startingWith(`${table}/items/`))]);
const items = rows.map(({ value }) => decode(value)[0]);
console.log(JSON.stringify([...new Set(items.map((item) => (item.blob ? 'spec in a blob' : item.kind)))].sort()));
await store.close();
