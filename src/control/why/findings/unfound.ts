import { OFFER_KEY, serviceMeant, serviceQuery } from '../../../model/offers.ts';
import { wordUnfound } from '../../../wording/offers.ts';
import type { Finder } from '../finding.ts';
import { onNode, sentence, toldOnce } from '../phrases.ts';

function fixFor(query: string, own: string): string {
  const { namespace, name } = serviceMeant(query, own);
  const offer = `\`${OFFER_KEY} = "${own}"\` in the service's meta`;
  return namespace === own
    ? `Run the job that provides it. If it is in another namespace, look up "${serviceQuery(name, 'NAMESPACE')}", and have its owner put ${offer}.`
    : `Ask the service's owner whether it runs, and has ${offer}. The template then follows it by itself.`;
}

/** Tells only what the task's own agent reports, so it says nothing of what another namespace holds. */
export const unfoundService: Finder = ({ sample, outdated }) =>
  toldOnce(
    [...sample, ...outdated].flatMap(({ allocation, tasks }) =>
      tasks.flatMap(({ name, state, unfound = [] }) =>
        (state === 'dead' || allocation.endedAt !== undefined ? [] : unfound).map((query) => ({
          allocation,
          likeness: query,
          finding: {
            kind: 'unfound-service',
            summary: sentence(`a template of task "${name}" finds ${wordUnfound(query, allocation.namespace)}`),
            details: [`It is rendered without any, in ${onNode(allocation)}.`],
            fix: fixFor(query, allocation.namespace),
          },
        })),
      ),
    ),
  );
