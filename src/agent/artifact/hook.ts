import { z } from 'zod';
import type { HookFactory } from '../task/hook.ts';
import { readArtifactSettings } from './settings.ts';

const RECORD = 'artifacts.json';

/** How many of the task's artifacts are in place, so that a restart fetches none of them again. */
const Saved = z.object({ version: z.literal(1), fetched: z.int() });

export const artifactHook: HookFactory = (hookSettings) => {
  const settings = readArtifactSettings(hookSettings);
  return (context) => {
    if (context.task.Artifacts.length === 0) return undefined;
    return {
      async prestart() {
        let fetched = context.files.loadRecord(RECORD, Saved)?.fetched ?? 0;
        const left = context.task.Artifacts.slice(fetched);
        if (left.length === 0) return;
        context.event('Downloading Artifacts', 'Client is downloading artifacts');
        const { fetchArtifact } = await import('./fetch.ts');
        // Artifacts are fetched one at a time, since a later one may replace an earlier one's files.
        for (const artifact of left) {
          await fetchArtifact(context, settings, artifact).finally(() => context.waiting(undefined));
          context.files.saveRecord(RECORD, { version: 1, fetched: ++fetched });
        }
      },
    };
  };
};
