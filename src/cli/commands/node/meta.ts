import type { Command } from '@commander-js/extra-typings';
import { RETRY } from '../../../client/retry.ts';
import { NodeMeta } from '../../../wire/node.ts';
import { keyValues } from '../../arguments.ts';
import { group, reader, remote } from '../../declare.ts';
import { findNode, NODE_HELP } from '../../find.ts';
import { entries, section } from '../../output/layout.ts';
import type { Session } from '../../session.ts';

export function addMeta(node: Command, session: Session): void {
  const meta = group(node, 'meta', "Read and change a node's metadata");

  reader(meta.command('read'), { summary: "Show a node's metadata", examples: ['node meta read --node-id 5f2c'] })
    .requiredOption('--node-id <node>', NODE_HELP)
    .action(async ({ nodeId }) => {
      const { client, value } = await findNode(session, nodeId);
      const reply = await client.get('/v1/client/metadata', NodeMeta, { query: { node_id: value.ID } });
      await session.show(reply, ({ Meta, Dynamic }) => [
        Meta.size > 0 ? section('All Meta', entries(Meta)) : ['No metadata'],
        section('Set with `node meta apply`', entries(Dynamic)),
      ]);
    });

  remote(meta.command('apply'), {
    summary: "Set or unset keys of a node's metadata, with no restart",
    examples: ['node meta apply --node-id 5f2c rack=r7', 'node meta apply --node-id 5f2c --unset rack,zone'],
  })
    .argument('[key=value...]')
    .requiredOption('--node-id <node>', NODE_HELP)
    .option('--unset <keys>', 'keys to remove, with commas between them')
    .action(async (pairs, { nodeId, unset }) => {
      const removals = (unset?.split(',') ?? []).map((key) => [key, null]);
      if (pairs.length + removals.length === 0) throw new Error('Give at least one key=value, or --unset');
      const Meta = { ...Object.fromEntries(removals), ...keyValues(pairs) };
      const { client, value } = await findNode(session, nodeId);
      await client.write('POST', '/v1/client/metadata', NodeMeta, {
        body: { NodeID: value.ID, Meta },
        retry: RETRY.repeatable,
      });
      session.terminal.say(`Updated the metadata of node "${value.Name}".`);
    });
}
