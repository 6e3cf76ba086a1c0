import type { Command } from '@commander-js/extra-typings';
import { Members } from '../../wire/cluster.ts';
import { reader, withExamples } from '../declare.ts';
import { table } from '../output/layout.ts';
import { status } from '../output/text.ts';
import type { Session } from '../session.ts';

export function register(server: Command, session: Session): void {
  withExamples(server, ['server members']);
  reader(server.command('members'), {
    summary: 'Show the control plane, which stands in for a set of servers',
    examples: ['server members'],
  }).action(async () =>
    session.show(await session.client.get('/v1/agent/members', Members), (reply) => [
      table(reply.Members, [
        ['Name', (member) => member.Name],
        ['Address', (member) => member.Addr],
        ['Status', (member) => status(member.Status)],
        ['Nomad API', (member) => member.Tags.get('build') ?? ''],
        ['Region', (member) => member.Tags.get('region') ?? ''],
      ]),
    ]),
  );
}
