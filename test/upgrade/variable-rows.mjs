// node --import tsx variable-rows.mjs DATA_DIR
//
// Prints the variables as someone who reads the table sees them.
import { LmdbStore } from '../../src/platform/embedded/lmdb-store.ts';
import { embeddedPlatform } from '../../src/platform/embedded/platform.ts';
import { unpack } from '../../src/store/core/record.ts';

const store = new LmdbStore(`${process.argv[2]}/store`);
const { items } = await embeddedPlatform({ store }).table.query({ partition: 'variable#default' });
console.log(JSON.stringify(items.map(({ data }) => unpack(data))));
await store.close();
