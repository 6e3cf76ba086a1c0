import { GATEWAY } from './topology.ts';

/** The probe's timeout allows for a cold start, and ends well inside a tick. */
const PROBE_TIMEOUT_MS = 5000;

/** Whether `sync` answers at the address that agents use. */
export async function probeSync(address: string): Promise<boolean> {
  try {
    const signal = AbortSignal.timeout(PROBE_TIMEOUT_MS);
    const response = await fetch(new URL(GATEWAY.syncHealthPath, address), { signal });
    await response.arrayBuffer();
    return response.ok;
  } catch {
    return false;
  }
}
