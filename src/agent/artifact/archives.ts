import { createReadStream } from 'node:fs';
import { pipeline, Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { createGunzip } from 'node:zlib';
import { openPromise, type Entry as ZipEntry } from 'yauzl';
import { fromBytes, hasStrayBytes } from '../../template/bytes.ts';
import { PermanentError } from '../drivers/driver.ts';
import { messageOf } from '../log.ts';
import { type Bytes, type Entry, type Fetching, Meter, meterFor, PLAIN_MODE, readLazily, rewording } from './entry.ts';
import { outputOf } from './program.ts';
import { tarName, tarReader } from './tar-reader.ts';

const LONG_NAMES: Record<string, string> = { tgz: 'tar.gz', tbz2: 'tar.bz2', txz: 'tar.xz', tzst: 'tar.zst' };
/** The host's programs that decompress each format, since Node has only gzip. */
const PROGRAMS: Record<string, string> = { bz2: 'bzip2', xz: 'xz', zst: 'zstd' };
const MAX_LINK_BYTES = 4096;
const FILE_TYPE = 0o170000;
const SYMLINK = 0o120000;
/** A zip entry's code for the system that made it, and the ID of the extra field that repeats its name in UTF-8. */
const MADE_ON_UNIX = 3;
const UNICODE_PATH = 0x7075;

/** `name` is the archive's own, which a compressed single file keeps less its extension. */
export async function* unpack(file: string, format: string, name: string, fetching: Fetching): AsyncIterable<Entry> {
  const explain = (error: unknown) =>
    error instanceof PermanentError ? error : new Error(`it cannot be unpacked as ${format}: ${messageOf(error)}`);
  for await (const entry of rewording(entriesOf(file, format, name, fetching), explain)) {
    yield entry.kind === 'file' ? { ...entry, content: rewording(entry.content, explain) } : entry;
  }
}

function entriesOf(file: string, format: string, name: string, fetching: Fetching): AsyncIterable<Entry> | Entry[] {
  if (format === 'zip') return zipEntries(file);
  const layers = (LONG_NAMES[format] ?? format).split('.');
  const bytes = meterFor(fetching.settings, 'decompression_size_limit').count(
    decompress(file, layers.at(-1) ?? '', fetching),
  );
  if (layers[0] === 'tar') return tarEntries(bytes);
  const path = name.endsWith(`.${format}`) ? name.slice(0, -format.length - 1) : name;
  return [{ kind: 'file', path, mode: PLAIN_MODE, content: bytes }];
}

async function* decompress(file: string, compression: string, { signal }: Fetching): Bytes {
  const program = PROGRAMS[compression];
  if (program) yield* outputOf(program, ['-dc', file], { signal });
  // An error reaches the reader through the last stream.
  else if (compression === 'gz') yield* pipeline(createReadStream(file), createGunzip(), () => {});
  else yield* readLazily(file);
}

async function* tarEntries(bytes: Bytes): AsyncIterable<Entry> {
  const archive = tarReader();
  const source = Readable.from(bytes).on('error', (error) => archive.destroy(error));
  // An entry's own error says only that its stream was destroyed.
  const cause = () => source.errored ?? new Error('it ends too soon');
  source.pipe(archive);
  try {
    for await (const entry of archive) {
      const { name, type, mode = PLAIN_MODE, linkname } = entry.header;
      const path = tarName(name);
      if (type === 'directory') yield { kind: 'directory', path };
      else if (type === 'symlink' || type === 'link')
        yield { kind: type === 'link' ? 'hardlink' : type, path, target: tarName(linkname ?? '') };
      else if (type === 'file' || type === 'contiguous-file')
        yield { kind: 'file', path, mode, content: rewording(entry as Bytes, cause) };
      else throw new PermanentError(`"${path}" is not a file, a directory or a link`);
      entry.resume();
    }
  } finally {
    source.destroy();
  }
}

/** Unix tools store a name's bytes, and often do not say that they are UTF-8. Only DOS and Windows mean code page 437. */
function zipName({ fileName, fileNameRaw, extraFields, versionMadeBy }: ZipEntry): string {
  if (extraFields.some(({ id }) => id === UNICODE_PATH)) return fileName;
  const raw = fromBytes(fileNameRaw).replaceAll('\\', '/');
  const isCodePage = hasStrayBytes(raw) && versionMadeBy >> 8 !== MADE_ON_UNIX && !fileName.includes('\ufffd');
  return isCodePage ? fileName : raw;
}

async function* zipEntries(file: string): AsyncIterable<Entry> {
  const archive = await openPromise(file, { autoClose: false });
  try {
    for await (const entry of archive.eachEntry()) {
      const path = zipName(entry);
      const mode = entry.externalFileAttributes >>> 16;
      const content = (async function* () {
        yield* await archive.openReadStreamPromise(entry);
      })();
      if (path.endsWith('/')) yield { kind: 'directory', path };
      else if ((mode & FILE_TYPE) !== SYMLINK) yield { kind: 'file', path, mode: mode || PLAIN_MODE, content };
      else
        yield {
          kind: 'symlink',
          path,
          target: fromBytes(await buffer(new Meter(MAX_LINK_BYTES, 'bytes in a link').count(content))),
        };
    }
  } catch (error) {
    const [, path] = /^invalid relative path: (.*)/s.exec(messageOf(error)) ?? [];
    throw path ? new PermanentError(`"${path}" leads outside the destination`) : error;
  } finally {
    archive.close();
  }
}
