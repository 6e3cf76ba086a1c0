import { gunzipSync } from 'node:zlib';
import { z } from 'zod';
import { type Loading, ref } from '../../control/snapshot/kind.ts';
import { type Given, opened, settleAll } from '../../control/snapshot/load.ts';
import { type SavedEntry, snapshotPage } from '../../control/snapshot/save.ts';
import { type Entry, MAX_ENTRIES_AT_ONCE, type Verdict, WORK } from '../../wire/snapshot.ts';
import { fromNomad } from '../from-nomad.ts';
import { bodyOf, fields, flag, invalid, queryOf } from '../input.ts';
import { json } from '../reply.ts';
import { MANAGEMENT } from '../requirements.ts';
import { type Call, route } from '../route.ts';

/** Over the largest job with its text, and far under a function's memory. */
const MAX_UNPACKED_BYTES = 16 * 1024 * 1024;
/** A sort key holds 1,024 bytes. A place has a version's number besides. */
const MAX_PLACE_BYTES = 1000;

function entryShape(saved: SavedEntry): Entry {
  const named = { Kind: saved.kind, Name: saved.name };
  if ('unreadable' in saved) return { ...named, Unreadable: saved.unreadable };
  const content = 'packed' in saved ? { Packed: saved.packed } : { Value: saved.value };
  return { ...named, Needs: saved.needs, Uses: saved.uses, Of: saved.of, ...content };
}

const Place = z
  .string()
  .regex(/^[a-z-]+:/, 'not a token of a snapshot')
  .transform((token) => ({ kind: token.slice(0, token.indexOf(':')), at: token.slice(token.indexOf(':') + 1) }))
  .refine(({ at }) => Buffer.byteLength(at) <= MAX_PLACE_BYTES, 'too long');

async function save(call: Call) {
  const { next_token: from } = queryOf(call.request, z.object({ next_token: Place.optional() }));
  const { entries, next } = await snapshotPage(call, from);
  const response = json({ Entries: entries.map(entryShape), Next: next && `${next.kind}:${next.at}` });
  return { ...response, headers: { ...response.headers, 'cache-control': 'no-store' } };
}

const Entries = z.array(
  fields({
    Kind: z.string(),
    Name: z.string(),
    Value: z.unknown().optional(),
    Packed: z.string().optional(),
    Index: z.number().optional(),
  }),
);

const Body = fields({
  Source: z.enum(['snapshot', 'nomad']),
  Start: z.array(z.enum(WORK)).default([]),
  ReviveTokens: flag,
  Entries: Entries.min(1).max(MAX_ENTRIES_AT_ONCE),
  /** For a plan: entries that it will write before these, and by which these are judged. Each has at most two. */
  Earlier: Entries.max(2 * MAX_ENTRIES_AT_ONCE).default([]),
});

function unpacked(packed: string): unknown {
  try {
    return JSON.parse(gunzipSync(Buffer.from(packed, 'base64'), { maxOutputLength: MAX_UNPACKED_BYTES }).toString());
  } catch {
    throw invalid(`Packed: expected at most ${MAX_UNPACKED_BYTES} bytes of JSON, in gzip and base64`);
  }
}

async function settle(call: Call, isPlan: boolean) {
  const { Source, Start, ReviveTokens, Entries, Earlier } = bodyOf(call.request, Body);
  const given = ({ Kind, Name, Value, Packed, Index }: (typeof Entries)[number]): Given => ({
    kind: Kind,
    name: Name,
    index: Index,
    read(warnings) {
      const value = Packed === undefined ? Value : unpacked(Packed);
      return Source === 'nomad' ? fromNomad(Kind, value, warnings) : value;
    },
  });
  const loading: Loading = {
    operator: { ...call, facts: { via: Source === 'nomad' ? 'import' : 'restore' } },
    platform: call.platform,
    terms: { start: Start, reviveTokens: ReviveTokens },
  };
  if (isPlan) loading.planned = new Map(Earlier.map((each) => [ref(each.Kind, each.Name), opened(given(each)).value]));
  const verdicts = await settleAll(loading, Entries.map(given));
  return json(
    verdicts.map(
      ({ action, notes, index, missing }): Verdict => ({
        Action: action,
        Notes: notes,
        Index: index,
        Missing: missing,
      }),
    ),
  );
}

export const SNAPSHOTS = [
  route('GET /drover/v1/snapshot', MANAGEMENT, save),
  route('PUT /drover/v1/snapshot/plan', MANAGEMENT, (call) => settle(call, true)),
  route('PUT /drover/v1/snapshot/load', MANAGEMENT, (call) => settle(call, false)),
];
