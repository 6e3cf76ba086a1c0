import { type Command, type CommandUnknownOpts, Option } from '@commander-js/extra-typings';

export interface Help {
  /** A summary of one line, for the parent's list. A top-level command has its own already. */
  summary?: string;
  details?: string;
  /** Command lines for the help, each without the leading `drover`. */
  examples: string[];
}

export const DEFAULT_ADDRESS = 'http://127.0.0.1:4646';

const CONNECTION_OPTIONS: [flags: string, description: string][] = [
  ['--address <url>', `the cluster (DROVER_ADDR, NOMAD_ADDR, or ${DEFAULT_ADDRESS})`],
  ['--token <secret>', 'the access token (DROVER_TOKEN, NOMAD_TOKEN)'],
  ['--namespace <name>', "the namespace, or '*' for all (DROVER_NAMESPACE, NOMAD_NAMESPACE)"],
];

export function withExamples<C extends CommandUnknownOpts>(command: C, examples: string[]): C {
  return command.addHelpText('after', `\nExamples:\n${examples.map((line) => `  drover ${line}`).join('\n')}`);
}

export function group(parent: Command, name: string, summary: string): Command {
  return parent.command(name).summary(summary).description(`${summary}.`).helpCommand(false);
}

/** A command that needs no cluster. */
export function local(command: Command, help: Help): Command {
  const summary = help.summary ?? command.summary();
  command.summary(summary).description([`${summary}.`, help.details].filter(Boolean).join('\n\n'));
  // Adding this option first also puts the command's own options ahead of the connection's in the help.
  command.addOption(new Option('--no-color').hideHelp());
  return withExamples(command, help.examples);
}

/** A command that calls the cluster. The session reads the options added here. */
export function remote(command: Command, help: Help): Command {
  local(command, help);
  for (const [flags, description] of CONNECTION_OPTIONS) {
    command.addOption(new Option(flags, description).helpGroup('Connection:'));
  }
  return command;
}

/** A command that prints what it reads. */
export function reader(command: Command, help: Help) {
  return remote(command, help)
    .option('--json', "print the API's reply as JSON")
    .option('--verbose', 'show full IDs and more detail');
}

/** A command that starts an evaluation and then follows it. */
export function scheduling(command: Command, help: Help) {
  return remote(command, help)
    .option('--detach', "print the evaluation's ID and return at once")
    .option('--verbose', 'show full IDs');
}

export const yesOption = () => new Option('--yes', "never ask; a mere prefix of the job's name is then refused");
