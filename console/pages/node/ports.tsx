import { hasEnded } from '../../../src/wire/allocation.ts';
import type { Node } from '../../../src/wire/node.ts';
import type { NodeUsage } from '../../../src/wire/overview.ts';
import { number, quantity } from '../../format.ts';
import { Panel } from '../../parts/layout.tsx';
import { to } from '../../places.ts';

const PORTS = 65_536;
const TICKS = [0, 10_000, 20_000, 30_000, 40_000, 50_000, 60_000];
/** The allocations' table lists the rest. */
const MAX_LISTED = 60;
/** Held ports nearer than this are one mark. */
const PORTS_PER_MARK = 64;

type Range = [from: number, to: number];

const rangesOf = (text = ''): Range[] =>
  [...text.matchAll(/(\d+)(?:-(\d+))?/g)].map(([, from, end = from]) => [Number(from), Number(end)]);

const across = (ports: number): string => `${(ports / PORTS) * 100}%`;

function Lane({ name, note, ranges, usable }: { name: string; note: string; ranges: Range[]; usable?: Range[] }) {
  const draw = (all: Range[], look?: string) =>
    all.map(([from, end]) => (
      <span key={from} class={look} style={{ left: across(from), width: across(end - from + 1) }} />
    ));
  return (
    <div class={`lane ${name.toLowerCase()}`}>
      <strong>{name}</strong>
      <div class="track" aria-hidden="true">
        {draw(ranges, usable && 'faint')}
        {usable && draw(usable)}
      </div>
      <span class="muted">{note}</span>
    </div>
  );
}

export function PortMap({ node: { Drover: ports }, usage }: { node: Node; usage: NodeUsage }) {
  const holders = new Map(
    usage.Allocations.filter(({ Status }) => !hasEnded(Status)).flatMap((allocation) =>
      allocation.Ports.map((port) => [port.Value, { allocation, port }] as const),
    ),
  );
  const held = usage.HeldPorts.toSorted((a, b) => a - b);
  const marks = [...new Set(held.map((port) => port - (port % PORTS_PER_MARK)))].map((port): Range => [port, port]);
  const usable = rangesOf(ports?.UsablePorts);
  const size = usable.reduce((sum, [from, end]) => sum + end - from + 1, 0);
  const taken = held.filter((port) => usable.some(([from, end]) => from <= port && port <= end)).length;
  const listed = (text = '') => text.replaceAll(',', ', ') || 'none';
  const narrowed = ports?.UsablePorts === ports?.DynamicPorts ? '' : `; usable ${listed(ports?.UsablePorts)}`;
  return (
    <Panel title="Ports" note={`${number(size - taken)} of ${number(size)} dynamic ports are free`}>
      <div class="lanes">
        <Lane
          name="Dynamic"
          note={listed(ports?.DynamicPorts) + narrowed}
          ranges={rangesOf(ports?.DynamicPorts)}
          usable={usable}
        />
        <Lane name="Reserved" note={listed(ports?.ReservedPorts)} ranges={rangesOf(ports?.ReservedPorts)} />
        <Lane
          name="Ephemeral"
          note={`${listed(ports?.EphemeralPorts)}, lent by the kernel`}
          ranges={rangesOf(ports?.EphemeralPorts)}
        />
        <Lane name="Held" note={quantity(held.length, 'port')} ranges={marks} />
        <div class="lane axis" aria-hidden="true">
          <div>
            {TICKS.map((port) => (
              <span key={port} style={{ left: across(port) }}>
                {port}
              </span>
            ))}
          </div>
        </div>
      </div>
      {held.length > 0 && (
        <ul class="held">
          {held.slice(0, MAX_LISTED).map((value) => {
            const holder = holders.get(value);
            return (
              <li key={value}>
                <span class="mono">{value}</span>{' '}
                {holder ? <a href={to.allocation(holder.allocation.ID)}>{holder.allocation.JobID}</a> : 'another job'}{' '}
                <span class="muted">{holder && `${holder.port.Label}${holder.port.Dynamic ? '' : ', static'}`}</span>
              </li>
            );
          })}
          {held.length > MAX_LISTED && <li class="muted">and {number(held.length - MAX_LISTED)} more</li>}
        </ul>
      )}
    </Panel>
  );
}
