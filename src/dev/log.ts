import { z } from 'zod';
import type { BusEvent } from '../platform/bus.ts';
import type { Log, LogFields } from '../platform/platform.ts';

const LEVELS = ['debug', 'info', 'warn', 'error'] as const;
const Level = z.enum(LEVELS, `DROVER_LOG_LEVEL must be one of ${LEVELS.join(', ')}`).default('warn');

const show = (value: unknown): string => (value instanceof Error ? String(value.stack) : JSON.stringify(value));

/** A log whose lines are for a person to read, on standard error. */
export function terminalLog(threshold = process.env.DROVER_LOG_LEVEL): Log {
  const parsed = Level.safeParse(threshold?.toLowerCase());
  if (!parsed.success) throw new Error(z.prettifyError(parsed.error));
  const at =
    (level: keyof Log) =>
    (message: string, fields: LogFields = {}) => {
      if (LEVELS.indexOf(level) < LEVELS.indexOf(parsed.data)) return;
      const details = Object.entries(fields).map(([name, value]) => ` ${name}=${show(value)}`);
      process.stderr.write(`${new Date().toISOString()} ${level.toUpperCase()} ${message}${details.join('')}\n`);
    };
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}

const Told = z.object({ title: z.string(), summary: z.string() });

/** Shows what a deployed cluster would put on EventBridge. Users' names are in it, so control characters are left out. */
export function showEvent({ detailType, detail, at }: BusEvent): void {
  const { title, summary } = Told.parse(JSON.parse(detail));
  const text = `${detailType}: ${title} ${summary}`.replace(/\p{Cc}/gu, ' ').trimEnd();
  process.stdout.write(`${new Date(at).toISOString()} EVENT ${text}\n`);
}
