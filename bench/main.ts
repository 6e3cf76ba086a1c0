import { execFileSync, spawnSync } from 'node:child_process';
import { cpus, totalmem } from 'node:os';
import { bill } from './aws/bill.ts';
import { rates } from './aws/rates.ts';
import { growth } from './growth.ts';
import { compare } from './versus/compare.ts';

const ISOLATED = '--isolated';

/** By default a Nomad agent probes the network, so both systems run with nothing but loopback. It also leaves mounts. */
async function versus(): Promise<void> {
  const flags = [process.getuid?.() === 0 ? '-nm' : '-rnm', '--pid', '--fork', '--mount-proc'];
  // The shell is process 1 there, and reaps the tasks that outlive their agent.
  const { status, error } = spawnSync(
    'unshare',
    [...flags, 'sh', '-c', '"$@"; exit', 'init', ...process.argv.slice(0, 2), ISOLATED],
    { stdio: 'inherit' },
  );
  if (status !== 0) throw new Error('the comparison failed', { cause: error });
}

const SECTIONS = new Map([
  ['versus', versus],
  ['growth', growth],
  ['aws', rates],
  ['bill', bill],
]);

const asked = process.argv.slice(2);
if (asked[0] === ISOLATED) {
  execFileSync('ip', ['link', 'set', 'lo', 'up']);
  await compare();
} else if (!asked.every((name) => SECTIONS.has(name))) {
  console.error(`usage: npm run bench [-- ${[...SECTIONS.keys()].join(' ')}]; NOMAD_BIN names Nomad's binary`);
  process.exitCode = 2;
} else {
  console.log(
    `${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`,
  );
  for (const [name, run] of SECTIONS) if (asked.length === 0 || asked.includes(name)) await run();
}
