import type { Client } from '../../../src/client/client.ts';
import { route } from '../../../src/client/route.ts';
import { shortId } from '../../../src/model/short-id.ts';
import { Allocation, Checks, isLive, type TaskState } from '../../../src/wire/allocation.ts';
import { Anything } from '../../../src/wire/fields.ts';
import { Run } from '../../../src/wire/run.ts';
import { AllowedHere, readAllowed } from '../../api/allowed.ts';
import { useLive } from '../../api/live.ts';
import { isMissing, ONCE } from '../../api/session.ts';
import { mhz, mib, quantity } from '../../format.ts';
import { Action } from '../../parts/action.tsx';
import { AllocationLink } from '../../parts/job-name.tsx';
import { Heading, Panel, When } from '../../parts/layout.tsx';
import { Empty, Loaded, Notice } from '../../parts/states.tsx';
import { allocationWord, Status, toneOf } from '../../parts/status.tsx';
import { UsagePanel } from '../../parts/usage/panel.tsx';
import { to } from '../../places.ts';
import { Collected } from './collected.tsx';
import { Logs } from './logs.tsx';
import { TerminalPanel } from './terminal.tsx';

const WHOLE_ID = /^[\da-f-]{36}$/;
const TROUBLE = /Failure$|^Not Restarting$|^Alloc Unhealthy$/;

const isTroubled = ({ Failed, State, Restarts }: TaskState): boolean => Failed || (State === 'pending' && Restarts > 0);

function Task({ name, state, allocation }: { name: string; state: TaskState; allocation: Allocation }) {
  const held = allocation.AllocatedResources?.Tasks.get(name);
  const facts = [mhz(held?.Cpu?.CpuShares ?? 0), mib(held?.Memory?.MemoryMB ?? 0), quantity(state.Restarts, 'restart')];
  return (
    <Panel
      title={`Task ${name}`}
      note={facts.join(' · ')}
      tools={<Status word={state.Failed ? 'failed' : allocationWord(state.State, state.Restarts)} />}
    >
      <ol class="events">
        {state.Events.toReversed().map(({ Type, Time, DisplayMessage }, at) => (
          <li key={at}>
            <When time={Time} />
            <strong class={TROUBLE.test(Type) ? 'trouble' : undefined}>{Type}</strong>
            <span>{DisplayMessage}</span>
          </li>
        ))}
      </ol>
    </Panel>
  );
}

function CheckList({ id }: { id: string }) {
  const live = useLive('checks', (client) => client.read(route`/v1/allocation/${id}/checks`, Checks, ONCE));
  return (
    <Panel title="Checks">
      <Loaded live={live} what="the checks">
        {(checks) => (
          <ul class="checks">
            {checks.size === 0 && <li class="muted">No check has run.</li>}
            {[...checks].map(([key, check]) => (
              <li key={key}>
                <div class="line">
                  <span>
                    <strong>{check.Check}</strong>{' '}
                    <span class="muted">
                      of service {check.Service}
                      {check.StatusCode > 0 && ` · HTTP ${check.StatusCode}`} · changed{' '}
                      <When time={check.Timestamp * 1000} />
                    </span>
                  </span>
                  <Status word={check.Status} />
                </div>
                {check.Status !== 'success' && check.Output && <pre>{check.Output}</pre>}
              </li>
            ))}
          </ul>
        )}
      </Loaded>
    </Panel>
  );
}

/** Only tasks that run can be restarted. */
const Actions = ({ id, runs }: { id: string; runs: boolean }) => (
  <>
    {runs && (
      <Action
        needs="restart-allocation"
        label="Restart"
        question={`Restart allocation ${shortId(id)}?`}
        run={async (client) => {
          await client.write('PUT', route`/v1/client/allocation/${id}/restart`, Anything, { body: {} });
          return `Restarting ${shortId(id)}`;
        }}
      >
        Its running tasks are stopped and started again, on the same node.
      </Action>
    )}
    <Action
      needs="stop-allocation"
      label="Stop"
      look="danger"
      question={`Stop allocation ${shortId(id)}?`}
      run={async (client) => {
        await client.write('PUT', route`/v1/allocation/${id}/stop`, Anything);
        return `Stopping ${shortId(id)}`;
      }}
    >
      Its tasks are stopped, and the scheduler places a new allocation.
    </Action>
  </>
);

const linkTo = (id: string) => id && <AllocationLink id={id} />;

function Shown({ allocation }: { allocation: Allocation }) {
  const { ID, JobID, NodeID, ClientStatus, DesiredDescription, TaskStates } = allocation;
  const ports = allocation.AllocatedResources?.Shared?.Ports ?? [];
  const tasks = [...TaskStates.values()];
  const word = allocationWord(
    ClientStatus,
    tasks.reduce((sum, { Restarts }) => sum + Restarts, 0),
  );
  const health = allocation.DeploymentStatus?.Healthy;
  return (
    <>
      <Heading
        kind="Allocation"
        name={allocation.Name}
        status={word}
        facts={[
          ['ID', <span class="mono">{ID}</span>],
          ['Job', <a href={to.job({ id: JobID, namespace: allocation.Namespace })}>{JobID}</a>],
          ['Namespace', allocation.Namespace],
          ['Version', `${allocation.JobVersion}${allocation.DeploymentStatus?.Canary ? ', canary' : ''}`],
          ['Node', <a href={to.node(NodeID)}>{allocation.NodeName}</a>],
          ['Health', health === undefined ? undefined : health ? 'healthy' : 'unhealthy'],
          ['Ports', ports.map(({ Label, HostIP, Value }) => `${Label} ${HostIP}:${Value}`).join(', ')],
          ['Created', <When time={allocation.CreateTime} />],
          ['Replaces', linkTo(allocation.PreviousAllocation)],
          ['Replaced by', linkTo(allocation.NextAllocation)],
        ]}
      >
        {isLive(allocation) && allocation.DesiredStatus === 'run' && (
          <Actions id={ID} runs={tasks.some(({ State }) => State === 'running')} />
        )}
      </Heading>
      {(ClientStatus !== 'running' || DesiredDescription || allocation.Drover?.Handover) && (
        <Notice tone={toneOf(word)}>
          {DesiredDescription ? `It was ordered to stop: ${DesiredDescription}.` : allocation.ClientDescription}
        </Notice>
      )}
      {allocation.Drover?.Awaits &&
        ClientStatus === 'running' &&
        (DesiredDescription || !allocation.Drover.Handover) && (
          <Notice tone={toneOf('pending')}>{allocation.ClientDescription}</Notice>
        )}
      <div class="halves">
        <div class="stack">
          {TaskStates.size === 0 && (
            <Panel title="Tasks">
              <Empty title="Its node has not reported on it" />
            </Panel>
          )}
          {[...TaskStates].map(([name, state]) => (
            <Task key={name} {...{ name, state, allocation }} />
          ))}
        </div>
        <CheckList id={ID} />
      </div>
      {TaskStates.size > 0 && (
        <Logs
          id={ID}
          ended={!isLive(allocation)}
          tasks={[...TaskStates].map(([name, state]) => ({ name, troubled: isTroubled(state) }))}
        />
      )}
      {TaskStates.size > 0 && (
        <UsagePanel
          path={route`/drover/v1/usage/allocation/${ID}`}
          note="What each task uses, against what it asked for"
        />
      )}
      <TerminalPanel allocation={allocation} />
    </>
  );
}

/** The allocation, or once that has been collected, its run. */
async function readAllocation(client: Client, id: string): Promise<Allocation | Run> {
  try {
    return await client.read(route`/v1/allocation/${id}`, Allocation, ONCE);
  } catch (error) {
    if (!isMissing(error) || !WHOLE_ID.test(id)) throw error;
    const call = { ...ONCE, query: { namespace: '*', prefix: id }, most: 1 };
    const [run] = (await client.list('/drover/v1/runs', Run, call)).value;
    if (!run) throw error;
    return run;
  }
}

export function AllocationPage({ id }: { id: string }) {
  const live = useLive('allocation', async (client) => {
    const found = await readAllocation(client, id);
    return { found, allowed: await readAllowed(client, found.Namespace, { job: found.JobID }) };
  });
  return (
    <Loaded live={live} what={`allocation ${shortId(id)}`}>
      {({ found, allowed }) => (
        <AllowedHere.Provider value={allowed}>
          {'TaskStates' in found ? <Shown allocation={found} /> : <Collected run={found} />}
        </AllowedHere.Provider>
      )}
    </Loaded>
  );
}
