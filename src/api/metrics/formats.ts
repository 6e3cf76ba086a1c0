import type * as wire from '../../wire/index.ts';
import { COUNTERS, GAUGES, type MetricName, type Subject } from './catalogue.ts';

/** The two forms of `/v1/metrics`. */

const ESCAPES: Record<string, string> = { '\\': '\\\\', '"': '\\"', '\n': '\\n' };

const labelsOf = ({ labels }: Subject): [string, string][] =>
  Object.entries(labels)
    .filter((label): label is [string, string] => label[1] !== undefined)
    .sort(([a], [b]) => (a < b ? -1 : 1));

/** Label values are users' text, and the format gives a meaning to three characters. */
function labelText(subject: Subject): string {
  const pairs = labelsOf(subject).map(
    ([name, value]) => `${name}="${value.replace(/[\\"\n]/g, (character) => ESCAPES[character] ?? '')}"`,
  );
  return pairs.length > 0 ? `{${pairs.join(',')}}` : '';
}

/** The series of each metric that has any, with their labels in one form. */
function families<Labels>(subjects: readonly Subject[], metrics: Record<string, string>, labels: readonly Labels[]) {
  return Object.entries(metrics).flatMap(([name, help]) => {
    const series: [Labels, number][] = [];
    for (const [at, labelled] of labels.entries()) {
      const value = subjects[at]?.values[name as MetricName];
      if (value !== undefined) series.push([labelled, value]);
    }
    return series.length > 0 ? [{ name, help, series }] : [];
  });
}

export function exposition(subjects: readonly Subject[]): string {
  const labels = subjects.map(labelText);
  const ofType = (type: string, metrics: Record<string, string>) =>
    families(subjects, metrics, labels).map(({ name: dotted, help, series }) => {
      const name = dotted.replaceAll('.', '_');
      const lines = series.map(([text, value]) => `${name}${text} ${value}\n`);
      return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${lines.join('')}`;
    });
  return [...ofType('gauge', GAUGES), ...ofType('counter', COUNTERS)].join('');
}

/** As Go writes a time. */
const goTime = (at: number): string => `${new Date(at).toISOString().slice(0, 19).replace('T', ' ')} +0000 UTC`;

/** A counter is one sample of its total, where Nomad gives what was added in the last ten seconds. */
export function summary(subjects: readonly Subject[], at: number): string {
  const labels = subjects.map((subject) => Object.fromEntries(labelsOf(subject)));
  const listed = (metrics: Record<string, string>) =>
    families(subjects, metrics, labels).flatMap(({ name: Name, series }) =>
      series.map(([Labels, Value]) => ({ Name, Value, Labels })),
    );
  const sampled = (Sum: number) => ({ Count: 1, Sum, Min: Sum, Max: Sum, Mean: Sum, Stddev: 0, Rate: 0 });
  return JSON.stringify({
    Timestamp: goTime(at),
    Gauges: listed(GAUGES),
    Counters: listed(COUNTERS).map(({ Name, Value, Labels }) => ({ Name, ...sampled(Value), Labels })),
    Samples: [],
    Points: [],
  } satisfies wire.Sent<typeof wire.Metrics>);
}
