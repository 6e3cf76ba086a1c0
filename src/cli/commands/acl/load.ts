import type { Command } from '@commander-js/extra-typings';
import { route } from '../../../client/route.ts';
import { isObject } from '../../../model/job/field.ts';
import { Anything } from '../../../wire/fields.ts';
import { remote } from '../../declare.ts';
import { inputName, readText } from '../../input.ts';
import type { Session } from '../../session.ts';

/** Each kind in the order of its needs: the field by which its print is known, and the field that names it. */
const KINDS = [
  { kind: 'policy', mark: 'Rules', name: 'Name', path: (name: string) => route`/v1/acl/policy/${name}` },
  { kind: 'role', mark: 'ID', name: 'Name', path: () => '/v1/acl/role' },
  { kind: 'auth method', mark: 'Config', name: 'Name', path: () => '/v1/acl/auth-method' },
  { kind: 'binding rule', mark: 'BindType', name: 'ID', path: () => '/v1/acl/binding-rule' },
  { kind: 'token', mark: 'SecretID', name: 'AccessorID', path: () => '/v1/acl/token' },
];

async function printsIn(session: Session, path: string) {
  const text = await readText(session, path);
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    // The parser's message would quote the text, which may be a secret.
    throw new Error(`${inputName(path)} is not JSON. For a policy's rules, use \`acl policy apply\``);
  }
  return [json].flat().map((body) => {
    // A binding rule has an ID too, so the last kind that fits is the one.
    const kind = isObject(body)
      ? KINDS.findLast(({ mark, name }) => body[mark] && typeof body[name] === 'string')
      : undefined;
    if (kind && isObject(body)) return { kind, body, name: String(body[kind.name]) };
    throw new Error(
      `${inputName(path)} is no whole policy, role, auth method, binding rule or token. ` +
        "Nomad's lists leave out rules, settings and secrets: read each by its name or ID",
    );
  });
}

export function addLoad(acl: Command, session: Session): void {
  remote(acl.command('load'), {
    summary: 'Load policies, roles, auth methods, binding rules and tokens, as the API prints them',
    details: 'Each keeps its name or ID, and replaces what has that here. A token keeps its secret.',
    examples: ['acl load deployer.json engineers.json'],
  })
    .argument('<file...>', 'JSON of one or of a list, from Nomad or Drover; - for standard input')
    .action(async (paths) => {
      const prints = (await Promise.all(paths.map((path) => printsIn(session, path)))).flat();
      for (const { kind, body, name } of prints.sort((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind))) {
        await session.client.write('PUT', kind.path(name), Anything, { body }).catch((error) => {
          session.terminal.note(`The ${kind.kind} "${name}" was not loaded.`);
          throw error;
        });
        session.terminal.say(`Loaded ${kind.kind} "${name}".`);
      }
    });
}
