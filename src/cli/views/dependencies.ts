import type { Client } from '../../client/client.ts';
import { route } from '../../client/route.ts';
import { Dependencies } from '../../wire/dependencies.ts';
import { hasDependencies, type Job } from '../../wire/job.ts';
import { section, table } from '../output/layout.ts';
import { type Block, status } from '../output/text.ts';

type Row = { what: string; after: readonly string[]; state: string };

export async function dependenciesView(client: Client, job: Job): Promise<Block> {
  if (!hasDependencies(job)) return [];
  const { Jobs, Groups } = await client.read(route`/drover/v1/job/${job.ID}/dependencies`, Dependencies);
  const ordered = Groups.some(({ After }) => After.length > 0) ? Groups : [];
  const rows: Row[] = [
    ...Jobs.map(({ ID, State }) => ({ what: `job ${ID}`, after: [], state: State })),
    ...ordered.map(({ Name, After, State }) => ({ what: `group ${Name}`, after: After, state: State })),
  ];
  return section(
    'Dependencies',
    table(rows, [
      ['Name', ({ what }) => what],
      ['State', ({ state }) => status(state)],
      ['After', ({ after }) => after.join(', ')],
    ]),
  );
}
