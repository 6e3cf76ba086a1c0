import type { Command } from '@commander-js/extra-typings';
import { ApiError, unlessMissing } from '../../client/errors.ts';
import { RETRY } from '../../client/retry.ts';
import { route } from '../../client/route.ts';
import { Namespace } from '../../wire/cluster.ts';
import { Anything } from '../../wire/fields.ts';
import { NamespaceUsage } from '../../wire/quota.ts';
import { reader, remote, withExamples } from '../declare.ts';
import { findByName } from '../find.ts';
import { entries, fields, section, table } from '../output/layout.ts';
import type { Session } from '../session.ts';
import { namespaceUse } from '../views/quota.ts';

/** A namespace's name. Anything else, such as a word with a dot or slash in it, can only be a file. */
const NAME = /^[a-z0-9][a-z0-9-]*$/i;

export function register(namespace: Command, session: Session): void {
  withExamples(namespace, ['namespace apply staging', 'namespace list']);
  addReads(namespace, session);
  addWrites(namespace, session);
}

function addReads(namespace: Command, session: Session): void {
  const listNamespaces = () => session.client.list('/v1/namespaces', Namespace);

  reader(namespace.command('list'), { summary: 'List namespaces', examples: ['namespace list'] }).action(async () =>
    session.show(await listNamespaces(), (namespaces) => [
      table(namespaces, [
        ['Name', ({ Name }) => Name],
        namespaces.some(({ Quota }) => Quota) && ['Quota', ({ Quota }) => Quota],
        ['Description', ({ Description }) => Description],
      ]),
    ]),
  );

  reader(namespace.command('status'), {
    summary: 'Show a namespace, and what it uses',
    examples: ['namespace status staging'],
  })
    .alias('inspect')
    .argument('<namespace>', 'a name, or a prefix of one')
    .action(async (typed) => {
      const { Name } = findByName('namespace', typed, (await listNamespaces()).value);
      const use = await useOf(session, Name);
      await session.show(
        await session.client.get(route`/v1/namespace/${Name}`, Namespace),
        ({ Description, Quota, Meta, Capabilities, NodePoolConfiguration: pools }) => [
          fields([
            ['Name', Name],
            ['Description', Description],
            ['Quota', Quota],
            ['Allocations', use?.Allocations],
          ]),
          section('Use', use ? namespaceUse(use) : []),
          section('Capabilities', fields([...Capabilities].map(([kind, names]) => [kind, names.join(',')]))),
          section(
            'Node Pools',
            pools
              ? fields([
                  ['Default', pools.Default],
                  ['Allowed', pools.Allowed ? [pools.Default, ...pools.Allowed].join(',') : '*'],
                  ['Denied', pools.Denied.join(',')],
                ])
              : [],
          ),
          section('Metadata', entries(Meta)),
        ],
      );
    });
}

function addWrites(namespace: Command, session: Session): void {
  remote(namespace.command('apply'), {
    summary: 'Create a namespace, or change one',
    details:
      'A file holds: name = "staging"  description = "…"  quota = "team-a"  meta { … }  capabilities { disabled_task_drivers = ["raw_exec"] }  node_pool_config { default = "staging"  allowed = [] }',
    examples: ['namespace apply --description "Before release" staging', 'namespace apply staging.hcl'],
  })
    .argument('<name|file>', 'a name, or a file in HCL or JSON; - for standard input')
    .option('--description <text>', 'what it is for')
    .option('--quota <name>', 'the quota that limits it; "" for none')
    .option('--json', "accepted for Nomad's sake: JSON is recognised without it")
    .action(async (typed, { description, quota }) => {
      const base = NAME.test(typed)
        ? await current(session, typed)
        : await (await import('../specifications.ts')).readNamespace(session, typed);
      const body = {
        ...base,
        ...(description !== undefined && { Description: description }),
        ...(quota !== undefined && { Quota: quota }),
      };
      await session.client.write('PUT', '/v1/namespace', Anything, { body, retry: RETRY.repeatable });
      session.terminal.say(`Applied namespace "${body.Name}".`);
    });

  remote(namespace.command('delete'), {
    summary: 'Delete a namespace that holds no jobs or variables',
    examples: ['namespace delete staging'],
  })
    .argument('<namespace>', 'its whole name')
    .action(async (name) => {
      await session.client.write('DELETE', route`/v1/namespace/${name}`, Anything);
      session.terminal.say(`Deleted namespace "${name}".`);
    });
}

/** The namespace is read with every field that it has, since applying replaces them all. */
async function current(session: Session, Name: string) {
  const reply = await session.client.get(route`/v1/namespace/${Name}`, Namespace).catch(unlessMissing);
  const stored: object = reply ? JSON.parse(reply.json) : {};
  return { ...stored, Name };
}

/** A token may see a namespace and not its jobs, and Nomad itself lacks the route. */
async function useOf(session: Session, namespace: string): Promise<NamespaceUsage | undefined> {
  try {
    const query = { namespace };
    return (await session.client.list('/drover/v1/namespaces/usage', NamespaceUsage, { query })).value[0];
  } catch (error) {
    if (error instanceof ApiError && (error.status === 403 || error.status === 404)) return undefined;
    throw error;
  }
}
