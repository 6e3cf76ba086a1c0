import { type Extract, extract } from 'tar-stream';
import { fromBytes } from '../../template/bytes.ts';

/** The keys of a pax header that bear on what is unpacked. */
const PAX_KEYS = ['path', 'linkpath', 'size'];

/** The part of tar-stream's reader that decodes pax and GNU headers. A test of Latin-1 names holds it in place. */
interface Internals {
  _header: { type: string };
  _decodeLongHeader(content: Buffer): void;
}

/** A name from `tarReader`, with its bytes as the archive has them. */
export const tarName = (latin1: string): string => fromBytes(Buffer.from(latin1, 'latin1'));

/**
 * A reader whose names have one character for each byte, since a tar file's names need not be UTF-8. tar-stream has an
 * option for that, but reads pax headers as UTF-8 all the same, so those are recoded on their way in.
 */
export function tarReader(): Extract {
  const reader = extract({ filenameEncoding: 'latin1' } as Parameters<typeof extract>[0]);
  const internals = reader as unknown as Internals;
  const decode = internals._decodeLongHeader.bind(reader);
  internals._decodeLongHeader = (content) =>
    decode(internals._header.type.startsWith('pax') ? recode(content) : content);
  return reader;
}

/** Each record is `LENGTH KEY=VALUE\n`, where the length counts the whole record. */
function recode(content: Buffer): Buffer {
  const text = content.toString('latin1');
  const kept = new Map<string, string>();
  const start = /(\d+) /y;
  for (let found = start.exec(text); found; found = start.exec(text)) {
    const end = found.index + Number(found[1]);
    if (end <= start.lastIndex) break;
    const record = text.slice(start.lastIndex, end);
    const key = PAX_KEYS.find((each) => record.startsWith(`${each}=`));
    if (key) kept.set(key, record);
    start.lastIndex = end;
  }
  const digits = 8;
  const framed = (record: string) =>
    `${String(digits + 1 + Buffer.byteLength(record)).padStart(digits, '0')} ${record}`;
  return Buffer.from([...kept.values()].map(framed).join(''));
}
