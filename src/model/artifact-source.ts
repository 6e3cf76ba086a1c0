import { posix } from 'node:path';

const CHECKSUM_LENGTHS = new Map(Object.entries({ md5: 32, sha1: 40, sha256: 64, sha512: 128 }));

/** Archive formats by file extension, longest first. */
export const ARCHIVE_FORMATS = 'tar.gz tar.bz2 tar.xz tar.zst tgz tbz2 txz tzst tar zip gz bz2 xz zst'.split(' ');

const COMMON_OPTIONS = ['checksum', 'archive', 'filename'];
const OPTIONS = {
  http: COMMON_OPTIONS,
  s3: [...COMMON_OPTIONS, ...'aws_access_key_id aws_access_key_secret aws_access_token region version'.split(' ')],
  git: ['ref', 'depth', 'sshkey'],
};

export type Checksum = { algorithm: string; hex: string };

export interface ArtifactSource {
  getter: keyof typeof OPTIONS;
  /** The address for the getter, without Drover's own options. It may hold credentials. */
  address: string;
  /** The address for messages, with no credentials and no query. */
  display: string;
  /** The last part of the path. */
  name: string;
  /** What follows `//`: the one directory to keep of an archive or a repository. */
  subdirectory: string;
  options: ReadonlyMap<string, string>;
  /** A checksum, or the address of a list of checksums. */
  checksum?: Checksum | { file: string };
  archive?: string;
}

export class ArtifactSourceError extends Error {}

function fail(reason: string): never {
  throw new ArtifactSourceError(reason);
}

function cut(text: string, mark: string, from = 0): [string, string] {
  const at = text.indexOf(mark, from);
  return at === -1 ? [text, ''] : [text.slice(0, at), text.slice(at + mark.length)];
}

const SCP_LIKE = /^([\w.-]+@[\w.-]+):(?!\/\/)(.*)$/;

/** Spells out go-getter's short forms. */
function expand(forced: string | undefined, written: string): { getter: string; url: string; inner?: string } {
  const scheme = /^([a-z][a-z\d+]*):\/\//.exec(written)?.[1];
  if (scheme) return { getter: forced ?? (scheme === 'https' ? 'http' : scheme), url: written };
  const scp = SCP_LIKE.exec(written);
  if (scp && (forced === 'git' || written.startsWith('git@')))
    return { getter: 'git', url: `ssh://${scp[1]}/${scp[2]}` };
  const [host = '', owner, repository, ...inner] = written.split('/');
  if (host.endsWith('.amazonaws.com')) return { getter: 's3', url: `https://${written}` };
  if (!['github.com', 'gitlab.com', 'bitbucket.org'].includes(host) || !repository) {
    fail('the source must be an http, https, s3 or git address, such as "https://example.com/app.tar.gz"');
  }
  return {
    getter: 'git',
    url: `https://${host}/${owner}/${repository.replace(/\.git$/, '')}.git`,
    inner: inner.join('/'),
  };
}

export function readChecksum(written: string): Checksum {
  const [named, hex] = written.includes(':') ? cut(written.trim(), ':') : ['', written.trim()];
  const algorithm = named || [...CHECKSUM_LENGTHS].find(([, length]) => length === hex.length)?.[0] || '';
  if (CHECKSUM_LENGTHS.get(algorithm) !== hex.length || !/^[\da-f]+$/i.test(hex)) {
    fail(`checksum must be one of ${[...CHECKSUM_LENGTHS.keys()].join(', ')}, a colon, and a whole digest in hex`);
  }
  return { algorithm, hex: hex.toLowerCase() };
}

function readArchive(written: string | undefined, name: string): string | undefined {
  if (written === 'false' || written === '0') return undefined;
  if (!written || written === 'true') return ARCHIVE_FORMATS.find((format) => name.endsWith(`.${format}`));
  return ARCHIVE_FORMATS.includes(written)
    ? written
    : fail(`archive must be false or one of ${ARCHIVE_FORMATS.join(', ')}`);
}

/** Takes a getter's own options out of a query. The rest is left byte for byte, since it may be signed. */
function takeOptions(query: string, given: Record<string, string>, own: string[]) {
  const options = new Map<string, string>();
  const rest: string[] = [];
  const extra = Object.entries(given).map((pair) => new URLSearchParams([pair]).toString());
  for (const part of [...query.split('&'), ...extra].filter(Boolean)) {
    const [[key, value] = ['', '']] = new URLSearchParams(part);
    if (own.includes(key)) options.set(key, value);
    else rest.push(part);
  }
  return { options, rest };
}

export function decodePath(path: string): string {
  try {
    return decodeURIComponent(path);
  } catch {
    return fail('the source has a bad % escape');
  }
}

/** Reads go-getter's `[getter::]address[//subdirectory][?options]`. */
export function parseArtifactSource(source: string, given: Record<string, string>): ArtifactSource {
  const forced = /^([a-z\d]+)::/.exec(source)?.[1];
  const [whole, query] = cut(source.slice(forced ? forced.length + 2 : 0), '?');
  const [written, subdirectory] = cut(whole, '//', whole.includes('://') ? whole.indexOf('://') + 3 : 0);
  const expanded = expand(forced, written);
  const getter = expanded.getter === 'https' ? 'http' : expanded.getter;
  if (getter !== 'http' && getter !== 's3' && getter !== 'git')
    fail(`"${getter}" sources are not supported; use http, https, s3 or git`);
  if (!URL.canParse(expanded.url)) fail('the source is not a valid address');
  const url = new URL(expanded.url);
  const protocols = ['http:', 'https:', ...{ http: [], s3: ['s3:'], git: ['git:', 'ssh:'] }[getter]];
  if (!protocols.includes(url.protocol)) fail(`${getter} cannot fetch from "${url.protocol}" addresses`);

  const { options, rest } = takeOptions(query, given, OPTIONS[getter]);
  if (getter !== 'http' && rest[0])
    fail(`${getter} has no option "${cut(rest[0], '=')[0]}"; it has ${OPTIONS[getter].join(', ')}`);
  url.search = rest.join('&');
  const checksum = options.get('checksum');
  const name = posix.basename(decodePath(url.pathname));
  const kept = posix.join(expanded.inner ?? '', subdirectory, '.');
  if (kept.split('/').includes('..')) fail('the directory after // leads out of the download');
  return {
    getter,
    // An scp-like path is relative to the user's home, which ssh:// cannot say.
    address: getter === 'git' && SCP_LIKE.test(written) ? written : url.href,
    display: `${url.protocol}//${url.host}${url.pathname}`,
    name: options.get('filename') ?? name,
    subdirectory: kept === '.' ? '' : kept.replace(/^\//, ''),
    options,
    checksum: checksum?.startsWith('file:')
      ? { file: cut(checksum, ':')[1] }
      : checksum !== undefined
        ? readChecksum(checksum)
        : undefined,
    archive: getter === 'git' ? undefined : readArchive(options.get('archive'), name),
  };
}

/** What can be known to be wrong before the node fills in `${…}`. */
export function checkArtifactSource(source: string, options: Record<string, string>): string[] {
  if (source.includes('${')) return [];
  try {
    parseArtifactSource(
      source,
      Object.fromEntries(Object.entries(options).filter(([, value]) => !value.includes('${'))),
    );
    return [];
  } catch (error) {
    if (error instanceof ArtifactSourceError) return [error.message];
    throw error;
  }
}
