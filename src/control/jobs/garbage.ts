import pMap from 'p-map';
import type { Head } from '../../model/head.ts';
import { listHeads } from '../../store/heads.ts';
import { readAllLedgers } from '../../store/ledgers.ts';
import { putPrompt } from '../../store/prompts.ts';
import { collectTokens } from '../access/expired-tokens.ts';
import { commit, inSteps, type Operator } from '../commit.ts';
import { retireNode } from '../nodes/nodes.ts';
import { onJob } from './jobs.ts';

const WRITES_AT_ONCE = 32;

/** `system gc`: each job's next pass collects without waiting. A node that is down goes only if it holds nothing. */
export async function collectGarbage(caller: Operator): Promise<void> {
  const operator = inSteps(caller, { code: 'system.gc' });
  const { platform } = operator;
  const options = { concurrency: WRITES_AT_ONCE };
  const collect = (head: Head) =>
    commit(operator, onJob('collect', head), async () => ({
      operations: [putPrompt(platform, head, { kind: 'collect' })],
      result: undefined,
    }));
  await pMap(listHeads(platform), collect, options);
  const idle = (await readAllLedgers(platform)).filter((ledger) => ledger.status === 'down' && !ledger.usage.claims);
  await pMap(idle, ({ nodeId }) => retireNode(operator, nodeId, 'collected'), options);
  await collectTokens(operator);
}
