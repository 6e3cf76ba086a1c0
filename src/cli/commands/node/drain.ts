import { type Command, Option } from '@commander-js/extra-typings';
import { route } from '../../../client/route.ts';
import { HOUR, SECOND } from '../../../model/job/duration.ts';
import { Anything } from '../../../wire/fields.ts';
import { duration, keyValues, repeated } from '../../arguments.ts';
import { remote } from '../../declare.ts';
import { findNode, NODE_HELP } from '../../find.ts';
import { followDrain } from '../../monitor/drain.ts';
import type { Session } from '../../session.ts';

/** In the API, a negative deadline is "now", and zero is "never". */
function deadlineOf({ force, deadline }: { force?: boolean | undefined; deadline?: number | false | undefined }) {
  if (deadline === false) return 0;
  return force || deadline === 0 ? -SECOND : (deadline ?? HOUR);
}

export function addDrain(node: Command, session: Session): void {
  remote(node.command('drain'), {
    summary: "Move a node's allocations elsewhere, and wait until they have stopped",
    examples: ['node drain --enable --deadline 10m 5f2c', 'node drain --disable 5f2c', 'node drain --monitor 5f2c'],
  })
    .argument('<node>', NODE_HELP)
    .option('--enable', 'start draining')
    .option('--disable', 'stop draining, and make the node eligible again')
    .option('--monitor', 'only follow a drain that is under way')
    .option('--deadline <duration>', 'stop whatever is left after this long (default: 1h)', duration)
    .option('--no-deadline', 'wait as long as it takes')
    .addOption(new Option('--force', 'stop everything now').conflicts(['disable', 'deadline']))
    .addOption(new Option('--ignore-system', 'leave system jobs running').conflicts('disable'))
    .addOption(new Option('--keep-ineligible', 'with --disable, still bar new placements').conflicts('enable'))
    .option('-m, --message <text>', 'a note to keep with the drain')
    .option('--meta <key=value>', 'metadata to keep with the drain; repeatable', repeated)
    .option('--detach', 'return at once')
    .option('--yes', "accepted for Nomad's sake: the command never asks")
    .option('--verbose', 'show full IDs')
    .action(async (typed, options) => {
      const { enable, disable, monitor, message } = options;
      if ([enable, disable, monitor].filter(Boolean).length !== 1) {
        throw new Error('Give one of --enable, --disable and --monitor');
      }
      const Meta = { ...keyValues(options.meta), ...(message === undefined ? {} : { message }) };
      const { client, value } = await findNode(session, typed);
      if (monitor && !value.DrainStrategy) return session.terminal.say(`Node "${value.Name}" is not draining.`);
      if (!monitor) {
        const DrainSpec = enable ? { Deadline: deadlineOf(options), IgnoreSystemJobs: !!options.ignoreSystem } : null;
        await client.write('PUT', route`/v1/node/${value.ID}/drain`, Anything, {
          body: { NodeID: value.ID, DrainSpec, MarkEligible: !enable && !options.keepIneligible, Meta },
        });
        session.terminal.say(`Node "${value.Name}" is ${enable ? 'draining' : 'no longer draining'}.`);
      }
      if (!disable && !options.detach) await followDrain(session, client, value.ID);
    });
}
