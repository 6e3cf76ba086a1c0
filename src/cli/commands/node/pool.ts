import type { Command } from '@commander-js/extra-typings';
import { RETRY } from '../../../client/retry.ts';
import { route } from '../../../client/route.ts';
import { Anything } from '../../../wire/fields.ts';
import { JobStub } from '../../../wire/job.ts';
import { JoinToken, NodePool, NodeStub } from '../../../wire/node.ts';
import { group, reader, remote } from '../../declare.ts';
import { findByName } from '../../find.ts';
import { entries, fields, section, table } from '../../output/layout.ts';
import type { Session } from '../../session.ts';
import { jobTable, nodeTable } from '../../views/lists.ts';

const POOL_HELP = 'a name, or a prefix of one';

export function addPool(node: Command, session: Session): void {
  const pool = group(node, 'pool', 'Manage node pools');
  addReads(pool, session);
  addWrites(pool, session);
}

function addReads(pool: Command, session: Session): void {
  const listPools = () => session.client.list('/v1/node/pools', NodePool);
  const nameOf = async (typed: string) => findByName('node pool', typed, (await listPools()).value).Name;

  reader(pool.command('list'), { summary: 'List node pools', examples: ['node pool list'] }).action(async () =>
    session.show(await listPools(), (pools) => [
      table(pools, [
        ['Name', ({ Name }) => Name],
        ['Description', ({ Description }) => Description],
      ]),
    ]),
  );

  reader(pool.command('info'), { summary: 'Show a node pool', examples: ['node pool info gpu'] })
    .argument('<pool>', POOL_HELP)
    .action(async (typed) =>
      session.show(await session.client.get(route`/v1/node/pool/${await nameOf(typed)}`, NodePool), (found) => [
        fields([
          ['Name', found.Name],
          ['Description', found.Description],
        ]),
        section('Metadata', entries(found.Meta)),
      ]),
    );

  reader(pool.command('nodes'), { summary: "List a pool's nodes", examples: ['node pool nodes gpu'] })
    .argument('<pool>', POOL_HELP)
    .action(async (typed) => {
      const reply = await session.client.list(route`/v1/node/pool/${await nameOf(typed)}/nodes`, NodeStub);
      await session.show(reply, (nodes) => [nodeTable(session, nodes)]);
    });

  reader(pool.command('jobs'), { summary: "List a pool's jobs", examples: ['node pool jobs gpu'] })
    .argument('<pool>', POOL_HELP)
    .action(async (typed) => {
      const reply = await session.client.list(route`/v1/node/pool/${await nameOf(typed)}/jobs`, JobStub);
      await session.show(reply, (jobs) => [jobTable(session, jobs)]);
    });
}

function addWrites(pool: Command, session: Session): void {
  remote(pool.command('apply'), {
    summary: 'Create or replace a node pool',
    details: 'The file holds: node_pool "gpu" { description = "…"  meta { … } }',
    examples: ['node pool apply gpu.hcl'],
  })
    .argument('<file>', 'HCL or JSON; - for standard input')
    .option('--json', "accepted for Nomad's sake: JSON is recognised without it")
    .action(async (file) => {
      const { readNodePool } = await import('../../specifications.ts');
      const body = await readNodePool(session, file);
      await session.client.write('PUT', '/v1/node/pools', Anything, { body, retry: RETRY.repeatable });
      session.terminal.say(`Applied node pool "${body.Name}".`);
    });

  remote(pool.command('join-token'), {
    summary: 'Make the token with which a host joins a pool, and print it',
    details: "It is shown only now, and the pool's last token stops working. Nodes that have joined are not affected.",
    examples: ['node pool join-token gpu > join-token'],
  })
    .argument('<pool>', 'its whole name; the pool is made if need be')
    .action(async (name) => {
      const made = await session.client.write('PUT', route`/drover/v1/node/pool/${name}/join-token`, JoinToken);
      session.terminal.say(made.JoinToken);
    });

  remote(pool.command('delete'), {
    summary: 'Delete a pool that no node or job uses',
    examples: ['node pool delete gpu'],
  })
    .argument('<pool>', 'its whole name')
    .action(async (name) => {
      await session.client.write('DELETE', route`/v1/node/pool/${name}`, Anything);
      session.terminal.say(`Deleted node pool "${name}".`);
    });
}
