import { type Command, Option } from '@commander-js/extra-typings';
import type { Reply } from '../../client/client.ts';
import { ApiError, unlessMissing } from '../../client/errors.ts';
import { route, Segments } from '../../client/route.ts';
import { Variable } from '../../wire/cluster.ts';
import { Anything, maybe } from '../../wire/fields.ts';
import { keyValues, wholeNumber } from '../arguments.ts';
import { remote, withExamples } from '../declare.ts';
import { readText } from '../input.ts';
import { time } from '../output/format.ts';
import { entries, fields, section, table } from '../output/layout.ts';
import type { Block } from '../output/text.ts';
import type { Session } from '../session.ts';

const variableRoute = (path: string) => route`/v1/var/${new Segments(path.replace(/^\/|\/$/g, ''))}`;

function withFormat(command: Command) {
  return command
    .addOption(new Option('--out <format>', 'by default, a table on a terminal and JSON in a pipe').choices(FORMATS))
    .addOption(new Option('--json', 'the same as --out json').implies({ out: 'json' }));
}
const FORMATS = ['table', 'json'] as const;

function show<T>(session: Session, out: string | undefined, reply: Reply<T>, view: (value: T) => Block[]): void {
  if ((out ?? (session.shell.stdout.isTTY ? 'table' : 'json')) === 'json') session.terminal.json(reply.json);
  else session.terminal.print(...view(reply.value));
}

export function register(variable: Command, session: Session): void {
  withExamples(variable, ['var put nomad/jobs/web password=@password.txt', 'var get nomad/jobs/web', 'var list']);
  for (const add of [addPut, addGet, addList, addPurge]) add(variable, session);
}

function addPut(variable: Command, session: Session): void {
  remote(variable.command('put'), {
    summary: 'Store a variable',
    details:
      'It replaces all the items, and refuses to overwrite a variable unless given --force or --check-index. ' +
      'A value of @FILE is read from that file, and - from standard input; write \\@ for a leading @. ' +
      'In place of the path or the first item, @FILE or - is a whole variable in HCL or JSON.',
    examples: ['var put app/db user=ada password=@password.txt', 'var put --force @db.json'],
  })
    .argument('<path>')
    .argument('[key=value...]')
    .option('--check-index <index>', 'only if it still has this modify index', wholeNumber)
    .addOption(new Option('--force', 'overwrite whatever is there').conflicts('checkIndex'))
    .option('--json', 'print the stored variable as JSON')
    .action(async (first, rest, options) => {
      const { Path, Items, Namespace = '', ModifyIndex } = await gather(session, [first, ...rest]);
      const client = session.options.namespace ? session.client : session.client.in(Namespace);
      const cas = options.force ? undefined : (options.checkIndex ?? ModifyIndex ?? 0);
      const reply = await client
        .exchange('PUT', variableRoute(Path), maybe(Variable), { query: { cas }, body: { Path, Items } })
        .catch((error) => explainConflict(error, Path, cas));
      await session.show(reply, () => [[`Stored variable "${Path}".`]]);
    });
}

const isReference = (word: string | undefined) => word === '-' || word?.startsWith('@');
const referenced = (word: string) => (word === '-' ? word : word.slice(1));

async function gather(session: Session, words: string[]) {
  const typedPath = isReference(words[0]) ? undefined : words.shift();
  const file = isReference(words[0]) ? words.shift() : undefined;
  const typed = Object.entries(keyValues(words));
  if ([file, ...typed.map(([, value]) => value)].filter((word) => word === '-').length > 1) {
    throw new Error('Standard input can be read only once');
  }
  const base = file ? await (await import('../specifications.ts')).readVariable(session, referenced(file)) : undefined;
  const items = new Map(Object.entries(base?.Items ?? {}));
  for (const [key, value] of typed) {
    items.set(key, isReference(value) ? await readText(session, referenced(value)) : value.replace(/^\\@/, '@'));
  }
  const Path = typedPath ?? base?.Path;
  if (!Path) throw new Error('Give a path, as the first argument or in the file');
  if (items.size === 0) throw new Error('Give at least one key=value');
  // An index in the file belongs to the file's path, and says nothing about a copy stored elsewhere.
  const ModifyIndex = Path === base?.Path ? base.ModifyIndex : undefined;
  return { Path, Items: Object.fromEntries(items), Namespace: base?.Namespace, ModifyIndex };
}

/** The reply to a conflict is the variable itself, which must not end up in an error message. */
function explainConflict(error: unknown, path: string, cas: number | undefined): never {
  if (!(error instanceof ApiError) || error.status !== 409) throw error;
  const index = /"ModifyIndex":\s*(\d+)/.exec(error.body)?.[1] ?? '0';
  if (index === '0') throw new Error(`Conflict: variable "${path}" does not exist`);
  const state = cas === 0 ? 'already exists' : `has changed since index ${cas}`;
  throw new Error(`Conflict: variable "${path}" ${state}. To go ahead anyway, pass --check-index ${index}`);
}

function addGet(variable: Command, session: Session): void {
  const command = remote(variable.command('get'), {
    summary: 'Print a variable',
    examples: ['var get app/db', 'var get --item password app/db'],
  });
  withFormat(command)
    .argument('<path>')
    .option('--item <key>', "print only this item's value, exactly")
    .action(async (path, { item, out }) => {
      const reply = await session.client.get(variableRoute(path), Variable).catch(unlessMissing);
      if (!reply) throw new Error(`Variable "${path}" not found`);
      if (item === undefined) return show(session, out, reply, variableView);
      const value = reply.value.Items.get(item);
      if (value === undefined) throw new Error(`Variable "${path}" has no item "${item}"`);
      await session.terminal.content([Buffer.from(session.shell.stdout.isTTY ? `${value}\n` : value)]);
    });
}

function variableView(variable: Variable): Block[] {
  return [
    fields([
      ['Namespace', variable.Namespace],
      ['Path', variable.Path],
      ['Create Time', time(variable.CreateTime)],
      ['Modify Time', time(variable.ModifyTime)],
      ['Check Index', variable.ModifyIndex],
    ]),
    section('Items', entries(variable.Items)),
  ];
}

function addList(variable: Command, session: Session): void {
  const command = remote(variable.command('list'), {
    summary: 'List variables, without their items',
    examples: ['var list', 'var list nomad/jobs/'],
  });
  withFormat(command)
    .argument('[prefix]')
    .action(async (prefix, { out }) =>
      show(session, out, await session.client.list('/v1/vars', Variable, { query: { prefix } }), (variables) => [
        table(
          variables,
          [
            ['Namespace', ({ Namespace }) => Namespace],
            ['Path', ({ Path }) => Path],
            ['Last Updated', ({ ModifyTime }) => time(ModifyTime)],
          ],
          'No variables',
        ),
      ]),
    );
}

function addPurge(variable: Command, session: Session): void {
  remote(variable.command('purge'), { summary: 'Delete a variable', examples: ['var purge app/db'] })
    .argument('<path>')
    .option('--check-index <index>', 'only if it still has this modify index', wholeNumber)
    .action(async (path, { checkIndex: cas }) => {
      await session.client
        .write('DELETE', variableRoute(path), Anything, { query: { cas } })
        .catch((error) => explainConflict(error, path, cas));
      session.terminal.say(`Purged variable "${path}".`);
    });
}
