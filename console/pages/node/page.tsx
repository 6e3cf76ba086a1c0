import { route } from '../../../src/client/route.ts';
import { shortId } from '../../../src/model/short-id.ts';
import { Node } from '../../../src/wire/node.ts';
import { NodeUsage } from '../../../src/wire/overview.ts';
import { AllowedHere, ANY_NAMESPACE, readAllowed } from '../../api/allowed.ts';
import { useLive } from '../../api/live.ts';
import { ONCE } from '../../api/session.ts';
import { mhz, mib, relative } from '../../format.ts';
import { Allocations } from '../../parts/allocations.tsx';
import { Gauge, Heading, Panel, When } from '../../parts/layout.tsx';
import { Loaded, Notice } from '../../parts/states.tsx';
import { UsagePanel } from '../../parts/usage/panel.tsx';
import { Controls } from './controls.tsx';
import { Drain } from './drain.tsx';
import { PortMap } from './ports.tsx';

function warningsOf({ Status, DrainStrategy: drain, Drivers, Drover }: Node): string[] {
  const deadline = drain?.ForceDeadline
    ? `What is left is stopped ${relative(drain.ForceDeadline)}.`
    : 'It has no deadline.';
  return [
    ...(Status === 'down' ? ['This node has stopped answering. Its tasks may still be running.'] : []),
    ...(drain ? [`This node is draining. ${deadline}`] : []),
    ...[...Drivers].flatMap(([name, driver]) =>
      driver.Healthy ? [] : `The driver ${name} is unhealthy: ${driver.HealthDescription}`,
    ),
    ...(Drover?.Warnings ?? []),
  ];
}

function Shown({ node, usage }: { node: Node; usage: NodeUsage }) {
  const { Used, Capacity } = usage;
  const prefixed = (prefix: string, values: Map<string, string>) =>
    [...values].map(([key, value]) => ({ key: `${prefix}.${key}`, value }));
  return (
    <>
      <Heading
        kind="Node"
        name={node.Name}
        status={usage.State}
        facts={[
          ['ID', <span class="mono">{node.ID}</span>],
          ['Address', node.Address],
          ['Datacenter', node.Datacenter],
          ['Pool', node.NodePool],
          ['Class', node.NodeClass],
          ['Drivers', [...node.Drivers.keys()].join(', ')],
          ['Agent', node.Version],
        ]}
      >
        <Controls node={node} />
      </Heading>
      {warningsOf(node).map((warning) => (
        <Notice key={warning} tone="warn">
          {warning}
        </Notice>
      ))}
      {node.Drain && <Drain id={node.ID} />}
      <div class="figures">
        <Gauge label="CPU" unit={mhz} used={Used.CPU} of={Capacity.CPU} />
        <Gauge label="Memory" unit={mib} used={Used.MemoryMB} of={Capacity.MemoryMB} />
        <Gauge label="Disk" unit={mib} used={Used.DiskMB} of={Capacity.DiskMB} />
      </div>
      <UsagePanel
        path={route`/drover/v1/usage/node/${node.ID}`}
        note="What the host uses, against what its allocations ask for now"
      />
      <PortMap node={node} usage={usage} />
      <Allocations rows={usage.Allocations} page="node" />
      <div class="halves">
        <Panel title="Events">
          <ol class="events">
            {node.Events.toReversed().map(({ Timestamp, Subsystem, Message }, at) => (
              <li key={at}>
                <When time={Timestamp} />
                <strong>{Subsystem}</strong>
                <span>{Message}</span>
              </li>
            ))}
          </ol>
        </Panel>
        <Panel title="Attributes" note="as a constraint names them">
          <dl class="attributes scroller">
            {[...prefixed('meta', node.Meta), ...prefixed('attr', node.Attributes)].map(({ key, value }) => (
              <div key={key}>
                <dt class="mono">{key}</dt>
                <dd>{value}</dd>
              </div>
            ))}
          </dl>
        </Panel>
      </div>
    </>
  );
}

export function NodePage({ id }: { id: string }) {
  const live = useLive('node', (client) =>
    Promise.all([
      client.read(route`/v1/node/${id}`, Node, ONCE),
      client.read(route`/drover/v1/overview/node/${id}`, NodeUsage, ONCE),
      readAllowed(client, ANY_NAMESPACE),
    ]),
  );
  return (
    <Loaded live={live} what={`node ${shortId(id)}`}>
      {([node, usage, allowed]) => (
        <AllowedHere.Provider value={allowed}>
          <Shown node={node} usage={usage} />
        </AllowedHere.Provider>
      )}
    </Loaded>
  );
}
