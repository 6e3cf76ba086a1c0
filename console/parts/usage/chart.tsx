import { useState } from 'preact/hooks';
import { clock, percent, relative } from '../../format.ts';
import { useSize } from '../window.ts';
import { ceilingFor, type Points, stretchesOf, ticksBetween } from './plot.ts';

const HEIGHT = 148;
const MARGIN = { top: 8, right: 4, bottom: 20, left: 62 };
const PIXELS_PER_TICK = 76;
/** The newest step may be under way, and the one before it on its way. A longer silence is told. */
const FRESH_STEPS = 2;
/** A gap narrower than this has no room for its label. */
const LABELLED_GAP = 96;

interface ChartProps {
  title: string;
  points: Points;
  start: number;
  stepMs: number;
  asked: number;
  capacity: number | undefined;
  unit(amount: number): string;
  /** Whether round amounts are decimal or binary. */
  base: 10 | 2;
}

function Readout({
  points,
  start,
  stepMs,
  asked,
  capacity,
  unit,
  chosen,
}: ChartProps & { chosen: number | undefined }) {
  const latest = points.findLastIndex((point) => point !== null);
  const at = chosen ?? latest;
  const value = points[at] ?? null;
  if (latest < 0) return <span class="muted">Nothing was measured</span>;
  const isStale = chosen === undefined && latest < points.length - 1 - FRESH_STEPS;
  const peak = Math.max(...points.map((point) => point ?? 0));
  return (
    <>
      <strong class={isStale ? 'muted' : undefined}>{value === null ? 'not measured' : unit(value)}</strong>
      {isStale && <span class="status warn">last measured {relative(start + (latest + 1) * stepMs)}</span>}
      {chosen !== undefined && <span class="muted">at {clock(start + chosen * stepMs)}</span>}
      <span class="muted tools">
        peak {unit(peak)}
        {capacity ? `, ${percent(peak, capacity)} of capacity` : asked > 0 && `, ${percent(peak, asked)} of asked`}
      </span>
    </>
  );
}

/** Use over time against what was asked for. No line crosses a step that was not measured. */
export function Chart(props: ChartProps) {
  const { title, points, start, stepMs, asked, capacity, unit, base } = props;
  const { ref, width } = useSize();
  const [chosen, choose] = useState<number>();
  const top = ceilingFor(Math.max(asked, capacity ?? 0, ...points.map((point) => point ?? 0)), base);
  const [left, right, floor] = [MARGIN.left, Math.max(MARGIN.left + 1, width - MARGIN.right), HEIGHT - MARGIN.bottom];
  const x = (step: number) => left + ((right - left) * step) / Math.max(1, points.length);
  const y = (amount: number) => floor - ((floor - MARGIN.top) * amount) / top;
  const last = points.length - 1;
  const told = points[chosen ?? last] ?? null;

  const level = (amount: number, name: string, side: 'start' | 'end') => (
    <g class={name}>
      <line x1={left} x2={right} y1={y(amount)} y2={y(amount)} />
      <text x={side === 'end' ? right - 4 : left + 4} y={y(amount) - 5} text-anchor={side}>
        {name} {unit(amount)}
      </text>
    </g>
  );
  const stretches = stretchesOf(points).map(({ first, end, measured }) => {
    const [from, to] = [x(first), x(end)];
    if (!measured)
      return (
        <g key={first} class="gap">
          <rect x={from} width={to - from} y={MARGIN.top} height={floor - MARGIN.top} />
          {to - from > LABELLED_GAP && (
            <text x={(from + to) / 2} y={floor - 8} text-anchor="middle">
              not measured
            </text>
          )}
        </g>
      );
    const heights = points.slice(first, end).map((point) => y(point ?? 0).toFixed(1));
    const middles = heights.map((height, at) => `L${x(first + at + 0.5).toFixed(1)},${height}`);
    const line = `M${from},${heights[0]}${middles.join('')}H${to}`;
    return (
      <g key={first} class="used">
        <path class="area" d={`${line}V${floor}H${from}Z`} />
        <path d={line} />
      </g>
    );
  });

  return (
    <figure class="chart" aria-label={title}>
      <figcaption>
        <span class="muted">{title}</span>
        <Readout {...props} chosen={chosen} />
      </figcaption>
      <div
        ref={ref}
        onPointerMove={({ clientX, currentTarget }) => {
          const share = (clientX - currentTarget.getBoundingClientRect().left - left) / (right - left);
          choose(Math.max(0, Math.min(last, Math.floor(share * points.length))));
        }}
        onPointerLeave={() => choose(undefined)}
      >
        <svg width={width} height={HEIGHT} aria-hidden="true">
          {stretches}
          {[0, top / 2, top].map((amount) => (
            <g key={amount} class="rule">
              <line x1={left} x2={right} y1={y(amount)} y2={y(amount)} />
              <text x={left - 8} y={y(amount) + 4} text-anchor="end">
                {amount === 0 ? 0 : unit(amount)}
              </text>
            </g>
          ))}
          {ticksBetween(start, start + points.length * stepMs, (right - left) / PIXELS_PER_TICK).map((time) => (
            <text key={time} x={Math.min(x((time - start) / stepMs), width - 18)} y={HEIGHT - 4} text-anchor="middle">
              {clock(time)}
            </text>
          ))}
          {capacity !== undefined && level(capacity, 'capacity', 'start')}
          {asked > 0 && level(asked, 'asked', 'end')}
          {chosen !== undefined && (
            <g class="cursor">
              <line x1={x(chosen + 0.5)} x2={x(chosen + 0.5)} y1={MARGIN.top} y2={floor} />
              {told !== null && <circle cx={x(chosen + 0.5)} cy={y(told)} r={3} />}
            </g>
          )}
        </svg>
        {/* An unseen slider gives the keyboard and screen readers what the pointer has. */}
        <input
          type="range"
          aria-label={`${title} over time`}
          aria-valuetext={`${told === null ? 'not measured' : unit(told)} at ${clock(start + (chosen ?? last) * stepMs)}, of ${unit(asked)} asked`}
          max={last}
          value={chosen ?? last}
          onInput={(event) => choose(event.currentTarget.valueAsNumber)}
          onBlur={() => choose(undefined)}
        />
      </div>
    </figure>
  );
}
