import { isObject } from '../../model/job/field.ts';
import { Rejection } from '../rejection.ts';
import type { Judgement, Kind, Loading } from './kind.ts';
import { kindNamed } from './kinds.ts';

/** Plans and loads entries, whether they come from a snapshot or from Nomad. */

/** A request takes on no more entries after this long, and its caller sends the rest again. */
const REQUEST_MS = 8000;
const MAX_NOTES = 10;
const MAX_NOTE_CHARACTERS = 300;

export interface Given {
  kind: string;
  name: string;
  /** The value in its saved form. Throws a `Rejection` if there is none. */
  read(warnings: string[]): unknown;
  /** For a load: the index that the plan found. */
  index?: number | undefined;
}

export interface Verdict {
  action: Judgement['action'] | 'refuse';
  notes: string[];
  index: number;
  missing: string[];
}

const isEmpty = (value: unknown): boolean => !value || (typeof value === 'object' && Object.keys(value).length === 0);

/** The first setting that a schema has dropped, as it would one that a later release saved. */
function droppedFrom(given: unknown, parsed: unknown): string | undefined {
  if (!(isObject(given) || Array.isArray(given)) || typeof parsed !== 'object' || parsed === null) return undefined;
  const kept = new Map(Object.entries(parsed));
  for (const [key, value] of Object.entries(given)) {
    if (!kept.has(key) && !isEmpty(value)) return key;
    const inner = droppedFrom(value, kept.get(key));
    if (inner) return `${key}.${inner}`;
  }
  return undefined;
}

const refusal = (message: string) => new Rejection('invalid', message);
const UPGRADE = 'upgrade this cluster to the release that saved it';

export function opened({ kind: kindName, name, read }: Given): { kind: Kind; value: unknown; warnings: string[] } {
  const kind = kindNamed(kindName);
  if (!kind) throw refusal(`this release knows no such kind of thing; ${UPGRADE}`);
  const warnings: string[] = [];
  const given = read(warnings);
  const { data: value, error } = kind.schema.safeParse(given);
  if (error)
    throw refusal(error.issues.map(({ path, message }) => `${path.join('.') || 'its value'}: ${message}`).join('\n'));
  const dropped = droppedFrom(given, value);
  if (dropped) throw refusal(`this release does not know its setting ${dropped}; ${UPGRADE}`);
  if (kind.nameOf(value) !== name) throw refusal('its name is not that of its value');
  return { kind, value, warnings };
}

async function missingAmong({ platform }: Loading, needs: readonly string[]): Promise<string[]> {
  const looking = needs.map(async (need) => {
    const [kind = '', ...name] = need.split(' ');
    return (await kindNamed(kind)?.has?.(platform, name.join(' '))) ? [] : [need];
  });
  return (await Promise.all(looking)).flat();
}

async function settle(loading: Loading, given: Given): Promise<Verdict> {
  const { kind, value, warnings } = opened(given);
  const judged = await kind.judge(loading, value);
  const { action, notes = [] } = judged;
  if (!('write' in judged)) return { action, notes, index: 0, missing: [] };
  const missing = await missingAmong(loading, kind.links?.(value).needs ?? []);
  if (loading.planned) return { action, notes: [...new Set([...notes, ...warnings])], index: judged.index, missing };
  if (missing.length > 0) throw refusal(`it needs ${missing.join(' and ')}`);
  if (judged.index !== given.index) throw refusal('it has changed here since the plan was made');
  await judged.write();
  return { action, notes: [], index: judged.index, missing };
}

function shortened(notes: string[]): string[] {
  const cut = (note: string) => (note.length > MAX_NOTE_CHARACTERS ? `${note.slice(0, MAX_NOTE_CHARACTERS)}…` : note);
  const more = notes.length - MAX_NOTES;
  return [...notes.slice(0, MAX_NOTES).map(cut), ...(more > 0 ? [`and ${more} more`] : [])];
}

/** Judges entries in turn, and unless this is a plan, writes them. One that is refused does not stop the next. */
export async function settleAll(loading: Loading, entries: readonly Given[]): Promise<Verdict[]> {
  const { clock } = loading.platform;
  const deadline = clock.now() + REQUEST_MS;
  const verdicts: Verdict[] = [];
  for (const given of entries) {
    const verdict = await settle(loading, given).catch((error): Verdict => {
      if (!(error instanceof Rejection)) throw error;
      return { action: 'refuse', notes: error.message.split('\n'), index: 0, missing: [] };
    });
    verdicts.push({ ...verdict, notes: shortened(verdict.notes) });
    if (clock.now() > deadline) break;
  }
  return verdicts;
}
