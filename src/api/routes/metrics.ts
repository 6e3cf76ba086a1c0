import { z } from 'zod';
import { readGauges } from '../../control/history/gauges.ts';
import type * as wire from '../../wire/index.ts';
import { queryOf } from '../input.ts';
import { json, reply } from '../reply.ts';
import { A_TOKEN } from '../requirements.ts';
import { route } from '../route.ts';

const named = (gauges: Awaited<ReturnType<typeof readGauges>>): [name: string, value: number][] => [
  ['nomad.nomad.blocked_evals.total_blocked', gauges.blockedJobs],
  ['nomad.nomad.heartbeat.active', gauges.nodesReady],
  ['drover.nodes.down', gauges.nodesDown],
  ['drover.nodes.draining', gauges.nodesDraining],
  ['drover.claims', gauges.claims],
];

function exposition([dotted, value]: [string, number]): string {
  const name = dotted.replaceAll('.', '_');
  return `# TYPE ${name} gauge\n${name} ${value}\n`;
}

export const METRICS = [
  route('GET /v1/metrics', A_TOKEN, async ({ platform, request }) => {
    const { format } = queryOf(request, z.object({ format: z.enum(['json', 'prometheus']).optional() }));
    const gauges = named(await readGauges(platform));
    if (format === 'prometheus') return reply(200, 'text/plain; version=0.0.4', gauges.map(exposition).join(''));
    return json({
      Timestamp: new Date(platform.clock.now()).toISOString(),
      Gauges: gauges.map(([Name, Value]) => ({ Name, Value, Labels: {} })),
      Counters: [],
      Samples: [],
      Points: [],
    } satisfies wire.Sent<typeof wire.Metrics>);
  }),
];
