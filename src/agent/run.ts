import { setFlagsFromString } from 'node:v8';
import { logToStderr } from './log.ts';
import type { SettingsSource } from './settings/settings.ts';

/**
 * The agent mostly waits, so memory matters more than peak speed: a young heap that stays small, and no optimising
 * compiler. A small heap also makes each fork cheaper.
 */
const ENGINE_FLAGS = ['--semi-space-growth-factor=1', '--optimize-for-size', '--no-turbofan', '--no-maglev'];

/** `drover agent`: runs until a signal, and leaves the tasks running. */
export async function runAgent(options: Pick<SettingsSource, 'config' | 'dataDir' | 'address'>): Promise<void> {
  for (const flag of ENGINE_FLAGS) setFlagsFromString(flag);
  // The agent is loaded only after the flags are set, as loading is what would grow the heap.
  const { startAgent } = await import('./agent.ts');
  // A log that cannot be written, as on a full disk, is no reason to exit.
  process.stderr.on('error', () => {});
  const agent = await startAgent(options);
  const signal = await new Promise((resolve) => process.once('SIGINT', resolve).once('SIGTERM', resolve));
  logToStderr('info', `${signal}: exiting; tasks keep running`);
  await agent.stop();
}
