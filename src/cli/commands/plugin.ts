import type { Command } from '@commander-js/extra-typings';
import { Plugin } from '../../wire/volume.ts';
import { reader, withExamples } from '../declare.ts';
import { table } from '../output/layout.ts';
import type { Session } from '../session.ts';

export function register(plugin: Command, session: Session): void {
  withExamples(plugin, ['plugin status']);
  reader(plugin.command('status'), {
    summary: 'Show how many nodes can mount EBS and EFS volumes',
    details: 'The providers are built in. Each answers to any plugin ID that has the word ebs or efs in it.',
    examples: ['plugin status', 'plugin status aws-ebs0'],
  })
    .argument('[plugin]', "a volume file's plugin_id")
    .action(async (prefix) => {
      const reply = await session.client.list('/v1/plugins', Plugin, { query: { type: 'csi', prefix } });
      if (reply.value.length === 0) throw new Error(`No provider matches "${prefix}"`);
      await session.show(reply, (plugins) => [
        table(plugins, [
          ['ID', ({ ID }) => ID],
          ['Provider', ({ Provider }) => Provider],
          ['Nodes Ready', ({ NodesHealthy, NodesExpected }) => `${NodesHealthy}/${NodesExpected}`],
        ]),
      ]);
    });
}
