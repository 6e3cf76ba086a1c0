import { createHash, createHmac } from 'node:crypto';
import { describe, expect, it, vi } from 'vitest';
import { locate } from '../../src/agent/artifact/s3.ts';
import { parseArtifactSource } from '../../src/model/artifact-source.ts';
import { failure, fetched, listen } from './bench.ts';
import { zipOf } from './packing.ts';

const KEYS = { aws_access_key_id: 'test', aws_access_key_secret: 'secret' };
const withKeys = (more = {}) => ({ GetterOptions: { ...KEYS, ...more } });

/** Signature Version 4, written apart from the library that the agent uses. */
function signedRegion({ url, headers }) {
  const [, scope, names, given] =
    /Credential=test\/(\S+), SignedHeaders=(\S+), Signature=(\w+)/.exec(headers.authorization) ?? [];
  if (!scope) return undefined;
  const [path, query = ''] = url.split('?');
  const lines = names.split(';').map((name) => `${name}:${headers[name]}\n`);
  const sorted = query.split('&').sort().join('&');
  const canonical = ['GET', path, sorted, lines.join(''), names, headers['x-amz-content-sha256']].join('\n');
  const summary = [
    'AWS4-HMAC-SHA256',
    headers['x-amz-date'],
    scope,
    createHash('sha256').update(canonical).digest('hex'),
  ];
  const signature = [...scope.split('/'), summary.join('\n')].reduce(
    (key, part) => createHmac('sha256', key).update(part).digest(),
    'AWS4secret',
  );
  return signature.toString('hex') === given ? scope.split('/')[1] : undefined;
}

/** One private bucket, which lists two keys to a page. */
async function mockBucket(objects, home = 'us-east-1') {
  const { url, requests } = await listen((request, response) => {
    const refuse = (status, code) =>
      response.writeHead(status, { 'x-amz-bucket-region': home }).end(`<Error><Code>${code}</Code></Error>`);
    const region = signedRegion(request);
    if (region !== home) return region ? refuse(400, 'AuthorizationHeaderMalformed') : refuse(403, 'AccessDenied');
    const { pathname, searchParams: query } = new URL(request.url, url);
    if (!query.has('list-type')) {
      const key = decodeURIComponent(pathname.slice('/bucket/'.length));
      const object = objects[query.has('versionId') ? `${key}@${query.get('versionId')}` : key];
      return object === undefined ? refuse(404, 'NoSuchKey') : response.end(object);
    }
    const from = Number(query.get('continuation-token')?.replace('a/&=', '') ?? 0);
    const keys = Object.keys(objects).filter((key) => key.startsWith(query.get('prefix')));
    const page = keys
      .slice(from, from + 2)
      .map((key) => `<Contents><Key>${encodeURIComponent(key).replaceAll('%20', '+')}</Key></Contents>`);
    const next = from + 2 < keys.length ? `<NextContinuationToken>a/&amp;=${from + 2}</NextContinuationToken>` : '';
    response.end(`<ListBucketResult><EncodingType>url</EncodingType>${next}${page.join('')}</ListBucketResult>`);
  });
  return { at: `s3::${url}/bucket`, requests };
}

describe('S3', () => {
  it('gives an object with an odd name, a version of one, and an archive', async () => {
    const { at } = await mockBucket({
      "a b+(é)'": 'odd',
      app: 'new',
      'app@v1': 'old',
      'a.zip': zipOf([{ name: 'z' }]),
    });
    expect(await fetched(`${at}/a b+(é)'`, withKeys())).toEqual({ "a b+(é)'": 'odd' });
    expect(await fetched(`${at}/app`, withKeys({ version: 'v1' }))).toEqual({ app: 'old' });
    expect(await fetched(`${at}/a.zip`, withKeys())).toEqual({ z: '' });
  });

  it('gives all that is under a prefix, page by page', async () => {
    const { at } = await mockBucket({ 'site/': '', 'site/a b': '1', 'site/c+d': '2', 'site/e/f': '3', 'site2/g': '4' });
    expect(await fetched(`${at}/site`, withKeys())).toEqual({ 'a b': '1', 'c+d': '2', 'e/f': '3' });
  });

  it("finds the bucket's region, and sends a session token", async () => {
    const { at, requests } = await mockBucket({ app: 'hello' }, 'eu-west-1');
    expect(await fetched(`${at}/app`, withKeys({ aws_access_token: 'session' }))).toEqual({ app: 'hello' });
    expect(requests.map(({ headers }) => headers['x-amz-security-token'])).toEqual(['session', 'session']);
  });

  it("is never sent the node's own credentials at a server that is not AWS's", async () => {
    const { at, requests } = await mockBucket({ app: 'hello' });
    const aws = { isAvailable: true, credentials: vi.fn() };
    expect((await failure(`${at}/app`, {}, { aws })).message).toContain('S3 answered 403 AccessDenied');
    expect([requests[0].headers.authorization, aws.credentials.mock.calls]).toEqual([undefined, []]);
  });

  it.each([
    ['app', { aws_access_key_secret: 'wrong' }, 'S3 answered 403'],
    ['absent', {}, 'no such object or prefix'],
    ['app', { checksum: `md5:${'0'.repeat(32)}` }, 'the job expects'],
    ['up/', {}, 'leads outside the destination'],
    ['big/', {}, 'http_max_size'],
    ['big/', { version: 'v1' }, 'no such object'],
  ])('fails for %s with %j', async (key, options, reason) => {
    const { at } = await mockBucket({
      app: 'hello',
      'up/../../x': 'x',
      'big/1': 'x'.repeat(60),
      'big/2': 'x'.repeat(60),
    });
    const error = await failure(`${at}/${key}`, withKeys(options), { settings: { http_max_size: '100' } });
    expect(error.message).toContain(reason);
  });

  it.each([
    ['s3://b/d/k', 'b', 'd/k', 'us-east-1'],
    ['s3://b/k?region=eu-west-1', 'b', 'k', 'eu-west-1'],
    ['s3://b.s3-eu-west-1.amazonaws.com/k', 'b', 'k', 'eu-west-1'],
    ['s3::https://s3.us-gov-west-1.amazonaws.com/b/k', 'b', 'k', 'us-gov-west-1'],
    ['a.b.s3.amazonaws.com/k', 'a.b', 'k', 'us-east-1'],
  ])("would read %s from AWS's bucket %s", (source, bucket, key, region) => {
    expect(locate(parseArtifactSource(source, {}))).toEqual({ bucket, key, region, endpoint: undefined });
  });

  it.each([
    [403, 'Forbidden'],
    [403, ''],
    [502, '<html><body>Bad gateway<br></body></html>'],
  ])('tells the status %i of a reply that is no S3 error: %j', async (status, body) => {
    const { url } = await listen((_, response) => response.writeHead(status).end(body));
    expect((await failure(`s3::${url}/bucket/app`, withKeys())).message).toMatch(new RegExp(`S3 answered ${status}$`));
  });

  it.for(['AWS_USE_DUALSTACK_ENDPOINT', 'AWS_USE_FIPS_ENDPOINT'])(
    "is reached whatever the host's %s says",
    async (name, { onTestFinished }) => {
      vi.stubEnv(name, 'true');
      onTestFinished(() => vi.unstubAllEnvs());
      const { at } = await mockBucket({ app: 'hello' });
      await expect(fetched(`${at}/app`, withKeys())).resolves.toBeDefined();
    },
  );

  it.each([
    [200, 'bytes in a listing'],
    [500, 'S3 answered 500'],
  ])('gives up on a server whose listing or error (%i) never ends', async (status, reason) => {
    const { url } = await listen((_, response) => {
      const more = () => response.write('<a>'.repeat(100_000), (error) => error || more());
      response.writeHead(status);
      more();
    });
    expect((await failure(`s3::${url}/bucket/all/`, withKeys())).message).toContain(reason);
  });

  it('takes no region that would change the host', () => {
    expect(() => locate(parseArtifactSource('s3://b/k', { region: 'example.test/' }))).toThrow('region must look like');
  });
});
