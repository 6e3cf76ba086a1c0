import { z } from 'zod';
import type { Clock } from '../../runtime/clock.ts';
import { type Log, messageOf } from '../log.ts';
import type { InstanceMetadata } from './metadata.ts';

/** AWS advises asking for the Spot notice this often. */
const POLL_MS = 5000;
/** Tasks that are still running at a drain's deadline need time to stop before the host goes. */
const SPOT_MARGIN_MS = 30_000;

const SHARED = ['ami-id', 'instance-life-cycle', 'instance-type', 'placement/availability-zone', 'placement/region'];
const UNIQUE = ['hostname', 'instance-id', 'local-hostname', 'local-ipv4', 'mac', 'public-hostname', 'public-ipv4'];

const SpotNotice = z.object({ action: z.string(), time: z.iso.datetime() });

export async function instanceAttributes(metadata: InstanceMetadata): Promise<Record<string, string>> {
  const attributes: Record<string, string> = {};
  for (const path of [...SHARED, ...UNIQUE]) {
    const value = await metadata.read(path).catch((error) => {
      throw new Error(`cannot read instance metadata (off EC2, remove the setting drover.ec2): ${messageOf(error)}`);
    });
    if (value) attributes[`${UNIQUE.includes(path) ? 'unique.' : ''}platform.aws.${path.replace('/', '.')}`] = value;
  }
  return attributes;
}

/** Resolves with the drain that a Spot notice calls for, or with nothing once aborted. */
export async function awaitSpotNotice(metadata: InstanceMetadata, clock: Clock, log: Log, signal: AbortSignal) {
  for (let lastProblem: string | undefined; !signal.aborted; await clock.sleep(POLL_MS, signal)) {
    try {
      const text = await metadata.read('spot/instance-action');
      lastProblem = undefined;
      if (!text) continue;
      const { action, time } = SpotNotice.parse(JSON.parse(text));
      const reason = `Spot notice: ${action} at ${time}`;
      log('warn', `${reason}; draining`);
      return { reason, deadlineMs: Math.max(0, Date.parse(time) - clock.now() - SPOT_MARGIN_MS) };
    } catch (error) {
      if (messageOf(error) !== lastProblem) log('warn', `cannot look for a Spot notice: ${messageOf(error)}`);
      lastProblem = messageOf(error);
    }
  }
  return undefined;
}
