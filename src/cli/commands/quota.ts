import { writeFile } from 'node:fs/promises';
import type { Command } from '@commander-js/extra-typings';
import { RETRY } from '../../client/retry.ts';
import { route } from '../../client/route.ts';
import { Anything } from '../../wire/fields.ts';
import { Quota, QuotaUsage } from '../../wire/quota.ts';
import { local, reader, remote, withExamples } from '../declare.ts';
import { findByName } from '../find.ts';
import { fields, section, table } from '../output/layout.ts';
import type { Session } from '../session.ts';
import { amounts, COUNTING, limits, resourceTable } from '../views/quota.ts';

const STARTER = `name        = "team-a"
description = "What team A's namespaces may use between them"

limit {
  region = "global"

  # 0, or leaving a line out, is no limit. -1 allows none.
  region_limit {
    cpu        = 2500 # MHz, with what reserved cores come to
    cores      = 0
    memory     = 1000 # MiB
    memory_max = 0    # MiB of hard limits: a task's memory_max, or else its memory
  }
}
`;

const STARTER_JSON = {
  Name: 'team-a',
  Description: "What team A's namespaces may use between them",
  Limits: [{ Region: 'global', RegionLimit: { CPU: 2500, Cores: 0, MemoryMB: 1000, MemoryMaxMB: 0 } }],
};

export function register(quota: Command, session: Session): void {
  withExamples(quota, ['quota init && drover quota apply spec.hcl', 'namespace apply --quota team-a staging']);
  addReads(quota, session);
  addWrites(quota, session);
}

function addReads(quota: Command, session: Session): void {
  const listQuotas = () => session.client.list('/v1/quotas', Quota);
  const find = async (typed: string) => findByName('quota', typed, (await listQuotas()).value);
  const usageOf = (name: string) => session.client.get(route`/v1/quota/usage/${name}`, QuotaUsage);

  reader(quota.command('list'), { summary: 'List quotas', examples: ['quota list'] }).action(async () =>
    session.show(await listQuotas(), (quotas) => [
      table(quotas, [
        ['Name', ({ Name }) => Name],
        ['Description', ({ Description }) => Description],
      ]),
    ]),
  );

  reader(quota.command('status'), { summary: "Show a quota's limits and use", examples: ['quota status team-a'] })
    .argument('<quota>', 'a name, or a prefix of one')
    .action(async (typed) => {
      const { Name, Description, Limits } = await find(typed);
      await session.show(await usageOf(Name), ({ Used, Drover }) => [
        fields([
          ['Name', Name],
          ['Description', Description],
          ['Namespaces', Drover?.Namespaces.join(',') ?? ''],
        ]),
        ...[...Used.values()].map(({ RegionLimit: used }) =>
          section(
            'Quota Limits',
            resourceTable([amounts('Used', used), ...(Limits[0] ? limits(Limits[0].RegionLimit, used) : [])]),
          ),
        ),
        Drover?.Counting.length ? [COUNTING] : [],
      ]);
    });

  remote(quota.command('inspect'), { summary: 'Print a quota and its use as JSON', examples: ['quota inspect team-a'] })
    .argument('<quota>', 'a name, or a prefix of one')
    .option('--json', "accepted for Nomad's sake: the output is JSON without it")
    .action(async (typed) => {
      const { Name } = await find(typed);
      const [spec, usage] = await Promise.all([session.client.get(route`/v1/quota/${Name}`, Quota), usageOf(Name)]);
      const both = { Spec: JSON.parse(spec.json), Usages: { global: JSON.parse(usage.json) }, UsageLookupErrors: {} };
      for (const line of JSON.stringify(both, null, 4).split('\n')) session.terminal.say(line);
    });
}

function addWrites(quota: Command, session: Session): void {
  local(quota.command('init'), { summary: 'Write a quota file to start from', examples: ['quota init'] })
    .argument('[file]', 'where to write it (default: spec.hcl, or spec.json)')
    .option('--json', 'write JSON')
    .action(async (typed, { json }) => {
      const file = typed ?? (json ? 'spec.json' : 'spec.hcl');
      const text = json ? `${JSON.stringify(STARTER_JSON, null, 2)}\n` : STARTER;
      await writeFile(file, text, { flag: 'wx' }).catch((error: NodeJS.ErrnoException) => {
        throw error.code === 'EEXIST' ? new Error(`${file} already exists, and was left as it is`) : error;
      });
      session.terminal.say(`Wrote ${file}. Apply it with: drover quota apply ${file}`);
    });

  remote(quota.command('apply'), {
    summary: 'Create a quota, or change one',
    details: 'A limit below what is in use stops nothing. New work waits until use has fallen below it.',
    examples: ['quota apply spec.hcl'],
  })
    .argument('<file>', 'a file in HCL or JSON; - for standard input')
    .option('--json', "accepted for Nomad's sake: JSON is recognised without it")
    .action(async (file) => {
      const body = await (await import('../quota-file.ts')).readQuota(session, file);
      await session.client.write('PUT', '/v1/quota', Anything, { body, retry: RETRY.repeatable });
      session.terminal.say(`Applied quota "${body.Name}".`);
    });

  remote(quota.command('delete'), {
    summary: 'Delete a quota that no namespace has',
    examples: ['quota delete team-a'],
  })
    .argument('<quota>', 'its whole name')
    .action(async (name) => {
      await session.client.write('DELETE', route`/v1/quota/${name}`, Anything);
      session.terminal.say(`Deleted quota "${name}".`);
    });
}
