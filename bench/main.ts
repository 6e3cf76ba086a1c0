import { execFileSync, spawnSync } from 'node:child_process';
import { cpus, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { bill, scrapes } from './aws/bill.ts';
import { quotaRates, rates } from './aws/rates.ts';
import { costs } from './costs/survey.ts';
import { growth } from './growth.ts';
import { costOfHolding, turnover } from './queue.ts';
import { CHOICE_OPTIONS, CHOICE_USAGE, Choice } from './versus/choice.ts';
import { compare } from './versus/compare.ts';
import { compareRequests } from './versus/requests.ts';

const COMPARISONS = { versus: compare, requests: compareRequests };

/** By default a Nomad agent probes the network, so both systems run with nothing but loopback. It also leaves mounts. */
async function isolated(section: keyof typeof COMPARISONS): Promise<void> {
  const flags = [process.getuid?.() === 0 ? '-nm' : '-rnm', '--pid', '--fork', '--mount-proc'];
  // The shell is process 1 there, and reaps the tasks that outlive their agent.
  const { status, error } = spawnSync(
    'unshare',
    [...flags, 'sh', '-c', '"$@"; exit', 'init', ...process.argv, '--isolated', section],
    { stdio: 'inherit' },
  );
  if (status !== 0) throw new Error('the comparison failed', { cause: error });
}

const SECTIONS = new Map([
  ['versus', () => isolated('versus')],
  ['requests', () => isolated('requests')],
  ['growth', growth],
  ['costs', costs],
  ['aws', rates],
  ['quotas', quotaRates],
  ['queue', () => turnover().then(() => costOfHolding(10_000))],
  ['full-queue', () => costOfHolding()],
  ['bill', bill],
  ['scrapes', scrapes],
]);

const options = { ...CHOICE_OPTIONS, isolated: { type: 'string' } } as const;
const { values, positionals: asked } = parseArgs({ options, allowPositionals: true });
const { data: choice } = Choice.safeParse(values);
if (!choice || !asked.every((name) => SECTIONS.has(name))) {
  console.error(`usage: npm run bench -- [${[...SECTIONS.keys()].join('|')}]… ${CHOICE_USAGE}`);
  console.error("The options are for versus, and NOMAD_BIN names Nomad's binary.");
  process.exitCode = 2;
} else if (values.isolated) {
  execFileSync('ip', ['link', 'set', 'lo', 'up']);
  await COMPARISONS[values.isolated === 'requests' ? 'requests' : 'versus'](choice);
} else {
  console.log(
    `${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`,
  );
  for (const [name, run] of SECTIONS) if (asked.length === 0 || asked.includes(name)) await run();
}
