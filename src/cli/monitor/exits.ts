import pMap from 'p-map';
import type { Client } from '../../client/client.ts';
import { unlessMissing } from '../../client/errors.ts';
import { RETRY, sleep } from '../../client/retry.ts';
import { route } from '../../client/route.ts';
import { AllocationStub, isLive } from '../../wire/allocation.ts';
import { Job } from '../../wire/job.ts';
import { counted } from '../../wording/text.ts';
import type { Session } from '../session.ts';

const CONCURRENT_READS = 8;
const FIRST_LOOK_MS = 50;
const MAX_LOOK_INTERVAL_MS = 1000;
const patiently = { retry: RETRY.patient };

export async function jobAllocations(client: Client, jobId: string): Promise<AllocationStub[]> {
  const reply = await client
    .list(route`/v1/job/${jobId}/allocations`, AllocationStub, { ...patiently, query: { all: true } })
    .catch(unlessMissing);
  return reply?.value ?? [];
}

/** The allocations as they are now. A purged job lists none, but each still answers to its ID until it has ended. */
async function refresh(client: Client, jobId: string, known: AllocationStub[]): Promise<AllocationStub[]> {
  const listed = await jobAllocations(client, jobId);
  const ids = new Set(listed.map((allocation) => allocation.ID));
  const unlisted = await pMap(
    known.filter((allocation) => !ids.has(allocation.ID)),
    ({ ID }) => client.read(route`/v1/allocation/${ID}`, AllocationStub, patiently).catch(unlessMissing),
    { concurrency: CONCURRENT_READS },
  );
  return [...listed, ...unlisted.filter((allocation) => allocation !== undefined)];
}

/** Whether someone has submitted the job again, so that an allocation which is meant to run is no longer waited for. */
async function isRevived(client: Client, jobId: string): Promise<boolean> {
  const job = await client.read(route`/v1/job/${jobId}`, Job, patiently).catch(unlessMissing);
  return job !== undefined && !job.Stop;
}

/** Waits until a stopped job's processes are gone. `known` is what it had before it was stopped. */
export async function awaitExits(session: Session, client: Client, jobId: string, known: AllocationStub[]) {
  const { terminal } = session;
  let waiting = known.filter((allocation) => isLive(allocation) || allocation.ClientStatus === 'unknown');
  let announced = false;
  for (let interval = FIRST_LOOK_MS; ; interval = Math.min(interval * 1.3, MAX_LOOK_INTERVAL_MS)) {
    const current = await refresh(client, jobId, waiting);
    const unordered = current.some((allocation) => isLive(allocation) && allocation.DesiredStatus === 'run');
    const revived = unordered && (await isRevived(client, jobId));
    const ours = current.filter((allocation) => !revived || allocation.DesiredStatus !== 'run');
    const unreachable = ours.filter((allocation) => allocation.ClientStatus === 'unknown');
    const live = ours.filter(isLive);
    if (live.length === 0) {
      if (revived) return terminal.warn(`Job "${jobId}" was submitted again while it was stopping`);
      if (unreachable.length === 0) return terminal.say(`Every task of "${jobId}" has exited.`);
      const what = counted(unreachable.length, 'allocation');
      return terminal.warn(`${what} of "${jobId}" may still run: the node is down, and stops them when it returns`);
    }
    const progress = `Waiting for ${counted(live.length, 'allocation')} to exit`;
    if (terminal.canRedraw) terminal.redraw([progress]);
    else if (!announced) terminal.say(progress);
    announced = true;
    waiting = [...live, ...unreachable];
    await sleep(interval, client.connection.signal);
  }
}
