/** Reads Prometheus's text format, strictly: a line that is not of it throws. */
export function parseSeries(text: string) {
  const types = new Map([...text.matchAll(/^# TYPE (\w+) (\w+)$/gm)].map(([, name, type]) => [name, type]));
  const lines = text.split('\n').filter((line) => line && !line.startsWith('#'));
  return lines.map((line) => {
    const [, name, pairs = '', value] = /^(\w+)(?:\{((?:\w+="(?:[^"\\]|\\["\\n])*",?)+)\})? (\S+)$/s.exec(line) ?? [];
    if (!name || !Number.isFinite(Number(value))) throw new Error(`not a series: ${line}`);
    const unescaped = (escaped: string) => escaped.replace(/\\(.)/g, (_, next) => (next === 'n' ? '\n' : next));
    const labels = [...pairs.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/gs)].map(([, key, label]) => [key, unescaped(label)]);
    return { name, type: types.get(name), labels: Object.fromEntries(labels), value: Number(value) };
  });
}

/** The values of a metric, in the series that have these labels. */
export const valuesOf = (series: ReturnType<typeof parseSeries>, name: string, labels = {}): number[] =>
  series
    .filter((each) => each.name === name && Object.entries(labels).every(([key, value]) => each.labels[key] === value))
    .map(({ value }) => value);
