import type { Command } from '@commander-js/extra-typings';
import { RETRY } from '../../client/retry.ts';
import { SearchResult } from '../../wire/cluster.ts';
import { JobStub } from '../../wire/job.ts';
import { reader } from '../declare.ts';
import { type Found, findAllocation, findDeployment, findEvaluation, findJob, findNode, onlyMatch } from '../find.ts';
import type { Block } from '../output/text.ts';
import type { Session } from '../session.ts';
import { allocationView } from '../views/allocation.ts';
import { deploymentView } from '../views/deployment.ts';
import { evaluationView } from '../views/evaluation.ts';
import { jobView } from '../views/job.ts';
import { jobTable } from '../views/lists.ts';
import { nodeView } from '../views/node.ts';

function kind<T>(
  name: string,
  find: (session: Session, id: string) => Promise<Found<T>>,
  view: (session: Session, found: Found<T>) => Block[] | Promise<Block[]>,
) {
  const show = async (session: Session, id: string) => {
    const found = await find(session, id);
    await session.show(found, () => view(session, found));
  };
  return { name, show };
}

/** The kinds of object, by the search API's names for them. */
const KINDS = {
  jobs: kind('job', findJob, jobView),
  allocs: kind('allocation', findAllocation, allocationView),
  nodes: kind('node', findNode, nodeView),
  evals: kind('evaluation', findEvaluation, evaluationView),
  deployment: kind('deployment', findDeployment, (session, found) => deploymentView(session, found.value)),
};

export function register(status: Command, session: Session): void {
  reader(status, {
    details: 'It looks among jobs, allocations, nodes, evaluations and deployments. With no prefix, it lists jobs.',
    examples: ['status', 'status web', 'status 5f2c'],
  })
    .argument('[prefix]')
    .action(async (prefix) => {
      const { client } = session;
      if (prefix === undefined) {
        return session.show(await client.list('/v1/jobs', JobStub), (jobs) => [jobTable(session, jobs)]);
      }
      const { Matches } = await client.write('PUT', '/v1/search', SearchResult, {
        body: { Prefix: prefix, Context: 'all' },
        retry: RETRY.repeatable,
      });
      const matches = Object.entries(KINDS).flatMap(([context, kind]) =>
        (Matches.get(context) ?? []).filter((id) => id.startsWith(prefix)).map((id) => ({ kind, id })),
      );
      const exact = matches.filter(({ id }) => id === prefix);
      const candidates = exact.length > 0 ? exact.slice(0, 1) : matches;
      const match = onlyMatch('object', prefix, candidates, ({ kind, id }) => `${id} (${kind.name})`);
      await match.kind.show(session, match.id);
    });
}
