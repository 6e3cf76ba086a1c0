import type { Command } from '@commander-js/extra-typings';
import { formatDiagnostic } from '../../../jobspec/diagnostics.ts';
import { counted } from '../../../wording/text.ts';
import { local } from '../../declare.ts';
import { inputName } from '../../input.ts';
import { indent } from '../../output/layout.ts';
import { lines, styled } from '../../output/text.ts';
import type { Session } from '../../session.ts';
import { EXIT } from '../../shell.ts';
import { jobReader, withFileOptions } from './file-options.ts';

const STYLES = { ready: 'green', warned: 'yellow', refused: 'red' } as const;

export function addValidate(job: Command, session: Session): void {
  const command = local(job.command('validate'), {
    summary: 'Check job files, with no cluster',
    details: 'Each file is ready, warned (it runs, but see the warnings) or refused. Exits 1 if any is refused.',
    examples: ['job validate web.nomad.hcl', 'job validate jobs/*.hcl'],
  });
  withFileOptions(command)
    .argument('<files...>', 'HCL or JSON; - for standard input')
    .action(async (files, options) => {
      const reader = await jobReader(session, options);
      const tally = { ready: 0, warned: 0, refused: 0 };
      for (const file of files) {
        // A file that cannot be read is refused like any other, and the rest are still checked.
        const { verdict, remarks } = await reader.check(file).then(
          ({ verdict, diagnostics }) => ({ verdict, remarks: diagnostics.map(formatDiagnostic).flatMap(lines) }),
          (error: Error) => ({ verdict: 'refused' as const, remarks: lines(error.message) }),
        );
        tally[verdict]++;
        session.terminal.say([styled(STYLES[verdict], verdict.padEnd(9)), inputName(file)], ...indent(remarks));
      }
      const { ready, warned, refused } = tally;
      session.terminal.say(
        '',
        `${counted(files.length, 'file')}: ${ready} ready, ${warned} warned, ${refused} refused`,
      );
      if (refused > 0) session.exitCode = EXIT.failed;
    });
}
