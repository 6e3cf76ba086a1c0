import type { Cluster } from '../support/cluster.ts';

/** What the API shows of everything that is stored, by path. */
export async function snapshot(cluster: Cluster): Promise<Record<string, unknown>> {
  const replies = {};
  const read = async (path: string) => {
    const response = await cluster.request('GET', path);
    const text = await response.text();
    if (response.status >= 500) throw new Error(`GET ${path}: ${response.status} ${text}`);
    replies[path] = response.ok ? JSON.parse(text) : response.status;
    return replies[path];
  };

  for (const { ID } of await read('/v1/jobs')) {
    const { Version } = await read(`/v1/job/${ID}`);
    const parts = ['versions', 'deployments', 'evaluations', 'summary', 'scale', `submission?version=${Version}`];
    for (const part of parts) await read(`/v1/job/${ID}/${part}`);
  }
  for (const { ID } of await read('/v1/allocations')) await read(`/v1/allocation/${ID}`);
  for (const { ID } of await read('/v1/nodes')) await read(`/v1/node/${ID}`);
  for (const { Path } of await read('/v1/vars')) await read(`/v1/var/${Path}`);
  for (const { Name } of await read('/v1/acl/policies')) await read(`/v1/acl/policy/${Name}`);
  for (const { ServiceName } of (await read('/v1/services'))[0].Services) await read(`/v1/service/${ServiceName}`);
  for (const path of ['namespaces', 'node/pools', 'acl/tokens', 'operator/scheduler/configuration'])
    await read(`/v1/${path}`);
  return replies;
}
