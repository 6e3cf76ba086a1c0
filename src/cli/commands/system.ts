import type { Command } from '@commander-js/extra-typings';
import { Anything } from '../../wire/fields.ts';
import { remote, withExamples } from '../declare.ts';
import type { Session } from '../session.ts';

export function register(system: Command, session: Session): void {
  withExamples(system, ['system gc']);
  remote(system.command('gc'), {
    summary: 'Forget finished jobs, evaluations and allocations now, rather than when they are old',
    examples: ['system gc'],
  }).action(async () => {
    await session.client.write('PUT', '/v1/system/gc', Anything, { body: {} });
    session.terminal.say('Garbage collection has started.');
  });
}
