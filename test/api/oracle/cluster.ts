/** What the trials do alike to Nomad and to Drover, through nothing but the HTTP API. */

export type Send = (line: string, body?: unknown, token?: string) => Promise<{ status: number; text: string }>;

export interface Cluster {
  /** Without a token, it sends a management token. */
  send: Send;
  /** Lets the scheduler and the node catch up a little. */
  settle(): Promise<unknown>;
}

/** Nomad words some refusals in a 200 or a 500, and calls an allocation that a token may not read unknown. */
export const isDenied = ({ status, text }) => status === 403 || /permission denied|^Unknown allocation/i.test(text);

export async function ok({ send }: Cluster, line: string, body?: unknown) {
  const { status, text } = await send(line, body);
  if (status >= 300) throw new Error(`${line}: ${status} ${text}`);
  return text ? JSON.parse(text) : undefined;
}

export async function tokenWith(cluster: Cluster, name: string, Rules: string): Promise<string> {
  await ok(cluster, `PUT /v1/acl/policy/${name}`, { Name: name, Rules });
  return (await ok(cluster, 'PUT /v1/acl/token', { Type: 'client', Policies: [name] })).SecretID;
}

export function jobOf(ID: string, { Count = 0, Services = undefined, ...job } = {}) {
  const Config = { command: '/bin/sleep', args: ['600'] };
  const Tasks = [{ Name: 't', Driver: 'raw_exec', Config, Resources: { CPU: 20, MemoryMB: 20 } }];
  return { ID, Name: ID, TaskGroups: [{ Name: 'g', Count, Services, Tasks }], ...job };
}

export const PERIODIC = { Type: 'batch', Periodic: { Enabled: true, SpecType: 'cron', Specs: ['0 0 29 2 *'] } };
export const PARAMETERIZED = { Type: 'batch', ParameterizedJob: { Payload: 'optional' } };
