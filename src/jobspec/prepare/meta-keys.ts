import { isDeepStrictEqual } from 'node:util';
import { parseDuration } from '../../model/job/duration.ts';
import { blocksIn, defaultOf, type Field, isObject, type Shape } from '../../model/job/field.ts';
import { type JobLocation, quote } from '../../model/job/findings.ts';
import { META_KEYS, metaKeysIn } from '../../model/job/meta-keys.ts';
import { job as jobShape } from '../../model/job/schema/job.ts';
import { didYouMean } from '../../model/job/suggest.ts';
import type { Job } from '../../model/job.ts';
import { MAX_RUNNING_KEY } from '../../model/queue.ts';
import { completeField } from './complete.ts';

/** A key's text, and the `meta` that it stands in. */
type Settings = ReadonlyMap<string, { text: string; place: JobLocation }>;

const FLAGS = new Map(Object.entries({ true: true, false: false }));

/** Sets each field that the schema marks with `fromMeta`, from the nearest `meta` that has its key. */
export function readMetaKeys(job: Job, place: JobLocation): void {
  readBlock(jobShape, job, new Map(), place);
}

function readBlock(of: Shape, block: Record<string, unknown>, outer: Settings, place: JobLocation): void {
  const settings = withOwn(of, block, outer, place);
  // A key that sets a field of this block means something else in the blocks within it.
  const inherited = new Map(settings);
  for (const { metaKey } of Object.values(of.fields)) if (metaKey) inherited.delete(metaKey);
  for (const [name, field] of Object.entries(of.fields)) {
    const { form, metaKey } = field;
    if (metaKey) {
      const [setting, fallback] = [settings.get(metaKey), defaultOf(field)];
      const value = setting ? typed(field, metaKey, setting.text, setting.place) : fallback;
      // The output of `job inspect` has both the key and the field.
      if (![fallback, value].some((each) => isDeepStrictEqual(block[name], each)))
        place.at(name).warn(`has no effect; it is set by the meta key ${quote(metaKey)}`);
      block[name] = value;
    } else if (form.is === 'blocks' && 'Meta' in form.shape.fields) {
      for (const [index, inner] of blocksIn(form, block[name]).entries())
        readBlock(form.shape, inner, inherited, place.at(name, index));
    }
  }
}

/** Adds a block's own keys to those around it, and warns of each that nothing will read. */
function withOwn(of: Shape, { Meta, CanaryMeta }: Record<string, unknown>, outer: Settings, place: JobLocation) {
  const ours = (meta: unknown) => Object.entries(isObject(meta) ? meta : {}).filter(([key]) => /^drover_/i.test(key));
  for (const [key] of ours(CanaryMeta))
    place.at('CanaryMeta', key).warn('has no effect: Drover reads its keys in meta');
  const settings = new Map(outer);
  for (const [key, text] of ours(Meta)) {
    const at = place.at('Meta', key);
    if (!META_KEYS.includes(key)) at.warn(`is not a key that Drover knows${suggestionFor(key)}`);
    else if (metaKeysIn(of).includes(key)) settings.set(key, { text: String(text), place: place.at('Meta') });
    // A misplaced limit is refused, by `validateQueue`.
    else if (key !== MAX_RUNNING_KEY) at.warn('has no effect here; set it in the meta of the group or the job');
  }
  return settings;
}

const suggestionFor = (key: string): string =>
  didYouMean(key, META_KEYS) || `; it knows ${META_KEYS.map(quote).join(', ')}`;

function typed(field: Field, key: string, text: string, meta: JobLocation): unknown {
  const wrong = (wanted: string) => meta.at(key).problem(`must be ${wanted}, not ${quote(text)}`);
  const word = text.trim();
  const read = () => {
    switch (field.form.is) {
      case 'flag':
        return FLAGS.get(word.toLowerCase()) ?? wrong('true or false');
      case 'integer':
        return /^-?\d+$/.test(word) ? Number(word) : wrong('a whole number');
      case 'duration':
        return parseDuration(word) ?? wrong('a duration, such as "30s"');
      case 'texts':
        return [...new Set(word.split(',').map((name) => name.trim()))].filter(Boolean);
      default:
        return text;
    }
  };
  return completeField(field, read(), key, meta);
}
