import type { Command } from '@commander-js/extra-typings';
import { ApiError } from '../../../client/errors.ts';
import { RETRY } from '../../../client/retry.ts';
import { route } from '../../../client/route.ts';
import { Policy } from '../../../wire/acl.ts';
import { Anything } from '../../../wire/fields.ts';
import { reader, remote } from '../../declare.ts';
import { inputName } from '../../input.ts';
import { fields, section, table } from '../../output/layout.ts';
import { lines } from '../../output/text.ts';
import type { Session } from '../../session.ts';

/** The server knows the text only as the field `Rules`. */
function nameTheFile(error: unknown, file: string): never {
  if (!(error instanceof ApiError) || !error.body.startsWith('Rules:')) throw error;
  throw new Error(error.body.replace(/^Rules:/gm, () => `${inputName(file)}:`));
}

export function addPolicies(policy: Command, session: Session): void {
  remote(policy.command('apply'), {
    summary: 'Create or replace a policy',
    details:
      'With --job, the templates of that job also hold the policy, and so may read the variables that it allows.',
    examples: [
      'acl policy apply --description "Runs jobs" deployer deployer.hcl',
      'acl policy apply --job web shared shared.hcl',
    ],
  })
    .argument('<name>')
    .argument('<file>', 'the rules, in HCL or JSON; - for standard input')
    .option('--description <text>', 'what it is for')
    .option('--job <job>', "attach it to this job's tasks")
    .option('--group <name>', 'with --job, only to this group')
    .option('--task <name>', 'with --group, only to this task')
    .action(async (Name, file, { description, job: JobID, group: Group, task: Task }) => {
      const JobACL =
        (JobID ?? Group ?? Task) === undefined
          ? undefined
          : { Namespace: session.namespace ?? 'default', JobID, Group, Task };
      const { readSource } = await import('../../specifications.ts');
      const body = { Name, Description: description, JobACL, Rules: await readSource(session, file) };
      await session.client
        .write('PUT', route`/v1/acl/policy/${Name}`, Anything, { body, retry: RETRY.repeatable })
        .catch((error) => nameTheFile(error, file));
      session.terminal.say(`Applied policy "${Name}".`);
    });

  const listOf = async (path: string) =>
    session.show(await session.client.list(path, Policy), (policies) => [
      table(
        policies,
        [
          ['Name', ({ Name }) => Name],
          ['Description', ({ Description }) => Description],
        ],
        'No policies',
      ),
    ]);
  reader(policy.command('list'), { summary: 'List policies', examples: ['acl policy list'] }).action(() =>
    listOf('/v1/acl/policies'),
  );
  reader(policy.command('self'), { summary: "List your token's policies", examples: ['acl policy self'] }).action(() =>
    listOf('/v1/acl/policy/self'),
  );

  reader(policy.command('info'), { summary: 'Show a policy and its rules', examples: ['acl policy info deployer'] })
    .argument('<name>')
    .action(async (name) =>
      session.show(
        await session.client.get(route`/v1/acl/policy/${name}`, Policy),
        ({ Name, Description, JobACL, Rules }) => [
          fields([
            ['Name', Name],
            ['Description', Description],
          ]),
          section('Attached to', fields(Object.entries(JobACL ?? {}))),
          section('Rules', lines(Rules)),
        ],
      ),
    );

  remote(policy.command('delete'), { summary: 'Delete a policy', examples: ['acl policy delete deployer'] })
    .argument('<name>')
    .action(async (name) => {
      await session.client.write('DELETE', route`/v1/acl/policy/${name}`, Anything);
      session.terminal.say(`Deleted policy "${name}".`);
    });
}
