import { NamespaceUsage, type QuotaResources } from '../../src/wire/quota.ts';
import { useLive } from '../api/live.ts';
import { EVERYWHERE } from '../api/session.ts';
import { mhz, mib, number, percent, quantity } from '../format.ts';
import { Bar, Heading, NEARLY_FULL, Panel } from '../parts/layout.tsx';
import { Empty, Loaded } from '../parts/states.tsx';
import { Status } from '../parts/status.tsx';

/** After any change to a job, this is added up again. */
const INTERVAL_MS = 10_000;

interface Resource {
  field: keyof QuotaResources;
  label: string;
  unit(amount: number): string;
  /** It is shown only where a quota limits it. */
  rare?: boolean;
}

const RESOURCES: Resource[] = [
  { field: 'CPU', label: 'CPU', unit: mhz },
  { field: 'MemoryMB', label: 'Memory', unit: mib },
  { field: 'Cores', label: 'Cores', unit: number, rare: true },
  { field: 'MemoryMaxMB', label: 'Memory at its limit', unit: mib, rare: true },
];

function Share({ usage: { Used, Quota }, resource }: { usage: NamespaceUsage; resource: Resource }) {
  const { field, label, unit, rare } = resource;
  const [own, limit] = [Used[field], Quota?.Limit[field] ?? 0];
  if (rare && limit === 0) return null;
  const others = Math.max(0, (Quota?.Used[field] ?? 0) - own);
  const taken = `${percent(own + others, limit)}${others > 0 ? ' in all' : ''}`;
  const tone = own + others > limit ? 'bad' : own + others > limit * NEARLY_FULL ? 'warn' : 'accent';
  return (
    <div>
      <div class="line">
        <span>
          <span class="muted">{label}</span> {unit(own)}
          {limit > 0 && <span class="muted"> of {unit(limit)}</span>}
        </span>
        <span class="muted">{limit > 0 ? taken : limit < 0 ? 'none allowed' : 'no limit'}</span>
      </div>
      {limit > 0 && (
        <>
          <Bar
            of={Math.max(limit, own + others)}
            parts={[
              [tone, own],
              ['plain', others],
            ]}
          />
          {others > 0 && <span class="muted">Other namespaces take {unit(others)} of it</span>}
        </>
      )}
    </div>
  );
}

const Row = ({ usage }: { usage: NamespaceUsage }) => (
  <li aria-label={usage.Namespace}>
    <div>
      <strong>{usage.Namespace}</strong> {usage.Quota?.Counting && <Status word="being counted" tone="busy" />}
      <div class="muted">
        {quantity(usage.Allocations, 'allocation')} · {usage.Quota ? `quota ${usage.Quota.Name}` : 'no quota'}
      </div>
    </div>
    <div class="shares">
      {RESOURCES.map((resource) => (
        <Share key={resource.field} usage={usage} resource={resource} />
      ))}
    </div>
  </li>
);

export function NamespacesPage() {
  const live = useLive(
    'namespaces',
    async (client) => (await client.list('/drover/v1/namespaces/usage', NamespaceUsage, EVERYWHERE)).value,
    INTERVAL_MS,
  );
  return (
    <>
      <Heading kind="" name="Namespaces" />
      <Panel title="Use against quota" note="What each namespace's allocations ask for. Work over its quota waits">
        <Loaded live={live} what="the namespaces">
          {(all) => (
            <>
              <ul class="teams">
                {all.map((usage) => (
                  <Row key={usage.Namespace} usage={usage} />
                ))}
              </ul>
              {!all.some(({ Quota }) => Quota) && (
                <Empty title="No quota applies here">
                  A quota keeps one team from starving another. <code>drover quota apply FILE</code> makes one, and{' '}
                  <code>drover namespace apply -quota QUOTA NAMESPACE</code> puts a namespace under it.
                </Empty>
              )}
            </>
          )}
        </Loaded>
      </Panel>
    </>
  );
}
