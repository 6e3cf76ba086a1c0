import { Command, CommanderError, type CommandUnknownOpts } from '@commander-js/extra-typings';
import manifest from '../../package.json' with { type: 'json' };
import { normalizeArguments } from './arguments.ts';
import { group, withExamples } from './declare.ts';
import { Session } from './session.ts';
import { EXIT, type Shell } from './shell.ts';

type Load = () => Promise<{ register(command: Command, session: Session): void }>;

/** Only the command that is named is loaded, which keeps every call quick to start. */
const COMMANDS: [name: string, summary: string, load: Load][] = [
  ['job', 'Run, inspect, change and stop jobs', () => import('./commands/job.ts')],
  ['why', 'Explain what stands between a job and healthy', () => import('./commands/why.ts')],
  ['top', 'Show the CPU and memory that tasks use, against what they ask for', () => import('./commands/top.ts')],
  [
    'doctor',
    'Check an AWS account before a deploy, or find the hop at which a cluster is stuck',
    () => import('./commands/doctor.ts'),
  ],
  ['status', 'Show whatever has an ID that starts with a prefix', () => import('./commands/status.ts')],
  [
    'alloc',
    'See inside allocations, run commands in them, and restart or stop them',
    () => import('./commands/alloc.ts'),
  ],
  ['deployment', 'Follow and steer rollouts', () => import('./commands/deployment.ts')],
  ['eval', "See the scheduler's decisions", () => import('./commands/eval.ts')],
  ['events', 'Follow what happens to jobs, allocations, nodes and services', () => import('./commands/events.ts')],
  ['node', 'Inspect, drain and label nodes, and manage node pools', () => import('./commands/node.ts')],
  ['service', 'Look up registered services', () => import('./commands/service.ts')],
  ['var', 'Store and read variables', () => import('./commands/var.ts')],
  ['volume', 'Create, snapshot and inspect EBS and EFS volumes', () => import('./commands/volume.ts')],
  ['plugin', 'Show the built-in providers of volumes', () => import('./commands/plugin.ts')],
  ['namespace', 'Manage namespaces', () => import('./commands/namespace.ts')],
  ['quota', 'Limit what namespaces may use', () => import('./commands/quota.ts')],
  ['acl', 'Manage policies, roles, tokens and ways to log in', () => import('./commands/acl.ts')],
  ['audit', 'Show who changed what, and when', () => import('./commands/audit.ts')],
  [
    'notification',
    'See which incidents were reported, set the webhook, and send a test',
    () => import('./commands/notification.ts'),
  ],
  ['login', 'Get a token from single sign-on, or for a JWT', () => import('./commands/login.ts')],
  [
    'operator',
    'Metrics, scheduler settings, keys, snapshots and the consistency check',
    () => import('./commands/operator.ts'),
  ],
  ['import', 'Copy the jobs, variables and settings of a live Nomad cluster', () => import('./commands/import.ts')],
  ['system', 'Collect garbage', () => import('./commands/system.ts')],
  ['server', 'Show the control plane', () => import('./commands/server.ts')],
  ['ui', 'Print the address of the web console', () => import('./commands/ui.ts')],
  ['proxy', "Serve a cluster on this machine, for Nomad's own command", () => import('./commands/proxy.ts')],
  ['dev', 'Run a whole cluster on this machine', () => import('./commands/dev.ts')],
  ['agent', "Run a node's agent", () => import('./commands/agent.ts')],
];

/** Nomad's short forms: `drover run` is `drover job run`. */
const SHORTHANDS = new Map([
  ...['init', 'validate', 'plan', 'run', 'inspect', 'stop', 'action'].map((verb) => [verb, 'job'] as const),
  ...['logs', 'fs', 'exec'].map((verb) => [verb, 'alloc'] as const),
]);

/** Commands that someone who comes from Nomad will try. */
const ABSENT = new Map([
  [
    'acl bootstrap',
    'There is nothing to bootstrap: `cdk deploy` and `drover dev --acl` say where the management token is.',
  ],
]);

/** Runs one command line and returns its exit code. */
export async function runCli(typed: string[], shell: Shell): Promise<number> {
  const session = new Session(shell);
  const argv = expand(typed);
  try {
    const absent = ABSENT.get(argv.slice(0, 2).join(' '));
    if (absent) throw new Error(absent);
    const program = await buildProgram(session, argv[0]);
    await program.parseAsync(normalizeArguments(program, argv), { from: 'user' });
    return session.exitCode;
  } catch (error) {
    if (shell.signal?.aborted) return EXIT.interrupted;
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : session.failureCode;
    session.terminal.error(error instanceof Error ? error.message : String(error));
    const hint = session.hintFor(error);
    if (hint) session.terminal.note(hint);
    return session.failureCode;
  }
}

function expand(argv: string[]): string[] {
  const [first = 'help', ...rest] = argv;
  if (first === 'help') return expand([...rest, '--help']);
  const noun = SHORTHANDS.get(first);
  return noun ? [noun, ...argv] : argv;
}

export async function buildProgram(session: Session, wanted: string | undefined): Promise<CommandUnknownOpts> {
  const { stdout, stderr } = session.shell;
  const program = new Command('drover')
    .description('Runs Nomad job files on EC2, with no servers to operate.')
    .version(`Drover ${manifest.version}`, '-v, --version', 'print the version')
    .helpOption('-h, --help', 'show this help')
    .helpCommand(false)
    .enablePositionalOptions()
    .exitOverride()
    .configureHelp({
      subcommandTerm: (command) => `${command.name()} ${command.usage().replace(/\[(options|command)] ?/g, '')}`.trim(),
    })
    .showHelpAfterError('Add --help for usage.')
    .configureOutput({ writeOut: (text) => stdout.write(text), writeErr: (text) => stderr.write(text) })
    .hook('preAction', (_, command) => session.configure(command.opts()));
  withExamples(program, ['dev', 'job init && drover job run example.nomad.hcl', 'why example']);

  for (const [name, summary, load] of COMMANDS) {
    const command = group(program, name, summary);
    if (name === wanted) (await load()).register(command, session);
  }
  withExamples(program.command('version').description('Print the version'), ['version']).action(() =>
    session.terminal.say(`Drover ${manifest.version}`),
  );
  return program;
}
