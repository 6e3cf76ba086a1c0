import type { Command } from '@commander-js/extra-typings';
import { RETRY } from '../../client/retry.ts';
import { route } from '../../client/route.ts';
import { Anything } from '../../wire/fields.ts';
import { NodeStub } from '../../wire/node.ts';
import { reader, remote, withExamples } from '../declare.ts';
import { findNode, NODE_HELP } from '../find.ts';
import type { Session } from '../session.ts';
import { nodeTable } from '../views/lists.ts';
import { nodeView } from '../views/node.ts';
import { addDrain } from './node/drain.ts';
import { addMeta } from './node/meta.ts';
import { addPool } from './node/pool.ts';

export function register(node: Command, session: Session): void {
  withExamples(node, ['node status', 'node drain --enable 5f2c', 'node pool list']);
  for (const add of [addStatus, addEligibility, addDrain, addRemovals, addMeta, addPool]) add(node, session);
}

function addStatus(node: Command, session: Session): void {
  reader(node.command('status'), {
    summary: 'List nodes, or show one with its ports, resources and allocations',
    examples: ['node status', 'node status 5f2c', 'node status --verbose web-1'],
  })
    .argument('[node]', NODE_HELP)
    .option('--short', 'show only the first block and any warnings')
    .option('--filter <expression>', 'list only those that match')
    .action(async (typed, { short, filter }) => {
      if (typed === undefined) {
        const reply = await session.client.list('/v1/nodes', NodeStub, { query: { filter } });
        return session.show(reply, (nodes) => [nodeTable(session, nodes)]);
      }
      const found = await findNode(session, typed);
      await session.show(found, () => nodeView(session, found, short));
    });
}

function addEligibility(node: Command, session: Session): void {
  remote(node.command('eligibility'), {
    summary: 'Allow or bar new placements on a node; what runs there stays',
    examples: ['node eligibility --disable 5f2c', 'node eligibility --enable 5f2c'],
  })
    .argument('<node>', NODE_HELP)
    .option('--enable', 'allow placements')
    .option('--disable', 'bar placements')
    .action(async (typed, { enable, disable }) => {
      if (enable === disable) throw new Error('Give either --enable or --disable');
      const { client, value } = await findNode(session, typed);
      const Eligibility = enable ? 'eligible' : 'ineligible';
      await client.write('PUT', route`/v1/node/${value.ID}/eligibility`, Anything, {
        body: { NodeID: value.ID, Eligibility },
        retry: RETRY.repeatable,
      });
      session.terminal.say(`Node "${value.Name}" is now ${Eligibility}.`);
    });
}

function addRemovals(node: Command, session: Session): void {
  const confirmed = async (typed: string, verb: string) => {
    const found = await findNode(session, typed);
    const { ID, Name, Status } = found.value;
    const asks = session.terminal.interactive && !session.options.yes;
    if (!asks || (await session.terminal.confirm(`${verb} node "${Name}" (${ID}, ${Status})?`))) return found;
    throw new Error('Nothing was changed');
  };

  remote(node.command('purge'), {
    summary: 'Forget a node that is gone; its allocations become lost',
    examples: ['node purge 5f2c'],
  })
    .argument('<node>', NODE_HELP)
    .option('--yes', 'do not ask')
    .action(async (typed) => {
      const { client, value } = await confirmed(typed, 'Purge');
      await client.write('PUT', route`/v1/node/${value.ID}/purge`, Anything);
      session.terminal.say(`Purged node "${value.Name}".`);
    });

  remote(node.command('revoke'), {
    summary: "Revoke a node's secret, so that its agent is refused",
    examples: ['node revoke 5f2c'],
  })
    .argument('<node>', NODE_HELP)
    .option('--yes', 'do not ask')
    .action(async (typed) => {
      const { client, value } = await confirmed(typed, 'Revoke the secret of');
      await client.write('POST', route`/drover/v1/node/${value.ID}/revoke`, Anything);
      session.terminal.say(`Revoked the secret of node "${value.Name}".`);
    });
}
