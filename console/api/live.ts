import { useEffect, useState } from 'preact/hooks';
import type { Client } from '../../src/client/client.ts';
import { sleep } from '../../src/client/retry.ts';
import { Cell } from '../cell.ts';
import { checkToken, connect, isDenied, isMissing, storedToken } from './session.ts';
import { pollingTransport } from './transport.ts';

/** Short polls, since a held query would keep a Lambda function running for as long as the page is open. */

const INTERVAL_MS = 3000;
/** A read that is slow is dear too, so the pause after it is this many times as long. */
const PAUSES_PER_READ = 8;
const MAX_PAUSE_MS = 30_000;

const changes = new Cell(0);

/** After a write: everything on the page is read again at once. */
export const refresh = (): void => changes.set(changes.value + 1);

export interface Live<T> {
  /** The last that was read. It stays through an outage, but not once it is refused or gone. */
  value?: T;
  error?: unknown;
}

/** Reads again and again while the tab is shown. A new `key` starts afresh. */
export function useLive<T>(key: string, read: (client: Client) => Promise<T>, intervalMs = INTERVAL_MS): Live<T> {
  const [state, setState] = useState<Live<T> & { key: string }>({ key });

  useEffect(() => {
    let polling = new AbortController();
    async function poll(signal: AbortSignal): Promise<void> {
      const transport = pollingTransport();
      for (let failures = 0; !signal.aborted; ) {
        const startedAt = performance.now();
        try {
          const value = await read(connect(signal, storedToken(), transport));
          if (!signal.aborted) setState({ key, value });
          failures = 0;
        } catch (error) {
          if (isDenied(error)) await checkToken();
          const keeps = !isDenied(error) && !isMissing(error);
          if (!signal.aborted)
            setState((last) => ({ key, error, value: keeps && last.key === key ? last.value : undefined }));
          failures++;
        }
        const pause = Math.max(intervalMs * Math.max(1, failures), (performance.now() - startedAt) * PAUSES_PER_READ);
        await sleep(Math.min(Math.max(MAX_PAUSE_MS, intervalMs), pause), signal).catch(() => {});
      }
    }
    function restart(): void {
      polling.abort();
      polling = new AbortController();
      if (!document.hidden) void poll(polling.signal);
    }
    restart();
    document.addEventListener('visibilitychange', restart);
    const unlisten = changes.listen(restart);
    return () => {
      polling.abort();
      document.removeEventListener('visibilitychange', restart);
      unlisten();
    };
  }, [key]);

  return state.key === key ? state : {};
}
