import { z } from 'zod';
import { Items, JOB_VARIABLES } from '../../../model/variable.ts';
import { variablesIn } from '../../../store/registries.ts';
import { some } from '../../../wording/text.ts';
import { withLiveLock } from '../../discovery/lock-state.ts';
import { checkVariable, putVariable, standing } from '../../discovery/variables.ts';
import { decryptItems } from '../../encryption/items.ts';
import { Rejection } from '../../rejection.ts';
import { readNamespaces } from '../../settings/namespaces.ts';
import { differingKeys } from '../compare.ts';
import { hold, type Kind, parted, ref, within } from '../kind.ts';

const SavedVariable = z.object({ namespace: z.string(), path: z.string(), items: Items });

export const VARIABLE: Kind<z.infer<typeof SavedVariable>> = {
  name: 'variable',
  records: ['variable'],
  schema: SavedVariable,
  nameOf: ({ namespace, path }) => within(namespace, path),

  links({ namespace, path }) {
    const [jobId] = path.startsWith(`${JOB_VARIABLES}/`) ? parted(path.slice(JOB_VARIABLES.length + 1)) : [];
    return { needs: [ref('namespace', namespace)], of: jobId && ref('job', within(namespace, jobId)) };
  },

  async *list(platform, from) {
    const [first, firstPath] = parted(from);
    for (const { name: namespace } of await readNamespaces(platform)) {
      if (namespace < first) continue;
      for await (const stored of variablesIn(namespace).list(platform, {
        from: namespace === first ? firstPath : '',
      })) {
        const { path } = stored;
        const read = async () => {
          const items = await decryptItems(platform, { namespace, path }, stored);
          // A variable with no items is only a lock.
          return items.length > 0 ? { namespace, path, items } : undefined;
        };
        yield { at: within(namespace, path), read };
      }
    }
  },

  async judge({ operator, platform }, { items, ...place }) {
    if (items.length === 0) return hold('it has no items, and is only a lock');
    checkVariable(place.path, items);
    const stored = await variablesIn(place.namespace).get(platform, place.path);
    const index = stored?.modifyIndex ?? 0;
    const write = async () => {
      const { done } = await putVariable(operator, place, items, { index });
      if (!done) throw new Rejection('conflict', 'it was changed or locked meanwhile');
    };
    if (!stored) return { action: 'create', index, write };
    const here = (await standing(platform, place, stored))?.items;
    const keys = here && differingKeys(here, items);
    if (keys?.length === 0) return { action: 'keep' };
    if ((await withLiveLock(platform, stored)).lock) return hold('it differs, and its lock is held here');
    const difference = keys ? `differs in ${some(keys)}` : 'it does not decrypt here';
    return { action: 'replace', index, write, notes: [`${difference}; tasks that read it follow their change_mode`] };
  },
};
