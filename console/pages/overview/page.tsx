import { useMemo, useState } from 'preact/hooks';
import { JobRow, NodeRow } from '../../../src/wire/overview.ts';
import { useLive } from '../../api/live.ts';
import { EVERYWHERE, ONCE } from '../../api/session.ts';
import { byName, matcher, number, quantity } from '../../format.ts';
import { FailingDeliveries } from '../../parts/deliveries.tsx';
import { Filter, Panel } from '../../parts/layout.tsx';
import { Loaded } from '../../parts/states.tsx';
import { useTitle } from '../../places.ts';
import { dealHues } from './colour.ts';
import { AllocationFigure, NodeFigures } from './figures.tsx';
import { JobList, NodeList, Waiting } from './lists.tsx';
import { ClusterMap } from './map.tsx';

const NO_JOBS: JobRow[] = [];

export function OverviewPage() {
  useTitle('Overview');
  const jobs = useLive('jobs', async (client) => {
    const { value } = await client.list('/drover/v1/overview/jobs', JobRow, EVERYWHERE);
    dealHues(value);
    return value;
  });
  const nodes = useLive('nodes', async (client) => {
    const { value } = await client.list('/drover/v1/overview/nodes', NodeRow, ONCE);
    return value.sort((a, b) => byName(a.NodePool, b.NodePool) || byName(a.Name, b.Name));
  });
  const [filter, setFilter] = useState('');
  const matches = useMemo(() => matcher(filter), [filter]);
  const allJobs = jobs.value ?? NO_JOBS;
  const waiting = allJobs.filter(({ Finding }) => Finding);

  return (
    <>
      <h1 class="unseen">Overview</h1>
      <FailingDeliveries />
      <div class="figures">
        {nodes.value && <NodeFigures nodes={nodes.value} />}
        {jobs.value && <AllocationFigure jobs={jobs.value} />}
      </div>
      {waiting.length > 0 && (
        <Panel title="Waiting" note={quantity(waiting.length, 'job')}>
          <Waiting jobs={waiting} />
        </Panel>
      )}
      <Panel
        title="Cluster"
        note="Each block is an allocation, sized by its share of the node's memory"
        tools={<Filter label="Filter jobs and nodes" value={filter} onChange={setFilter} />}
      >
        <Loaded live={nodes} what="the nodes">
          {(value) => <ClusterMap nodes={value} jobs={allJobs} matches={matches} />}
        </Loaded>
      </Panel>
      <div class="halves">
        <Panel title="Jobs" note={jobs.value && number(jobs.value.length)}>
          <Loaded live={jobs} what="the jobs">
            {(value) => <JobList jobs={value} matches={matches} />}
          </Loaded>
        </Panel>
        {nodes.value && nodes.value.length > 0 && (
          <Panel title="Nodes" note={number(nodes.value.length)}>
            <NodeList nodes={nodes.value} matches={matches} />
          </Panel>
        )}
      </div>
    </>
  );
}
