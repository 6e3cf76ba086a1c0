import type { Command } from '@commander-js/extra-typings';
import { remote } from '../declare.ts';
import { connect, inNomadsName } from '../import/connections.ts';
import { readNomad, seesEverything } from '../import/nomad.ts';
import { withLoadOptions } from '../load/options.ts';
import { namespaceToLoad, runLoad } from '../load/run.ts';
import type { Session } from '../session.ts';

const PARTIAL = "Nomad's token is not a management token, and Nomad hides what it may not see";

export function register(command: Command, session: Session): void {
  remote(command, {
    details:
      'It only reads from Nomad. It shows a plan, with what would not run and why, and changes nothing until that is ' +
      'confirmed. It is safe to run again, and exits 2 if something could not be loaded. ' +
      "Nomad's token comes from DROVER_FROM_TOKEN. NOMAD_TOKEN and Nomad's TLS variables go only to the address in NOMAD_ADDR.",
    examples: [
      'import --from https://nomad.example.com:4646 --dry-run',
      'import --from http://127.0.0.1:14646 --job web',
    ],
  });
  withLoadOptions(command, ['services'])
    .requiredOption('--from <address>', "Nomad's address")
    .option('--overwrite', 'replace what differs here')
    .option('--partial', "go on though Nomad's token may see only part of the cluster")
    .option('--from-token-file <file>', "a file that holds Nomad's token")
    .option('--from-ca-cert <file>', "the authority that signed Nomad's certificate")
    .option('--from-client-cert <file>', 'a certificate to show Nomad')
    .option('--from-client-key <file>', 'its key')
    .option('--from-tls-server-name <name>', "the name in Nomad's certificate, such as server.global.nomad")
    .action(async ({ job, start, dryRun, overwrite, partial, json, ...from }) => {
      const { terminal } = session;
      if (json) terminal.prose = 'stderr';
      const { nomad, drover } = await connect(session, from);
      if (!(await seesEverything(nomad).catch(inNomadsName))) {
        if (!partial)
          throw new Error(`${PARTIAL}. Use one, in DROVER_FROM_TOKEN, or pass --partial to copy what this one sees`);
        terminal.warn(`${PARTIAL}, so this plan may be only part of the cluster`);
      }
      const namespace = namespaceToLoad(session, job);
      const { entries, remarks } = await readNomad(nomad, namespace).catch(inNomadsName);
      terminal.say(
        `From Nomad at ${nomad.connection.address.origin}, into ${drover.connection.address.origin}.`,
        ...remarks,
        '',
      );
      await runLoad(session, {
        client: drover,
        terms: { Source: 'nomad', Start: start },
        entries,
        job,
        namespace,
        keepsWhatDiffers: overwrite ? undefined : "the one here is kept; to take Nomad's, pass --overwrite",
        dryRun,
      });
    });
}
