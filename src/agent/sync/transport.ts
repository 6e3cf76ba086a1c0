import type { Agent } from 'node:http';
import { AGENT_ROUTES } from '../../protocol/sync.ts';
import type { AwsAccess } from '../aws/access.ts';
import type { Route, Transport } from '../deps.ts';
import { clientFor, send } from '../http.ts';

const JSON_BODY = { 'content-type': 'application/json' };

export interface Joining {
  token: string | undefined;
  /** The instance's role, which on EC2 can stand in for a token. */
  role: { aws: AwsAccess; region(): Promise<string> } | undefined;
}

export class HttpTransport implements Transport {
  private pool: Agent | undefined;

  constructor(
    private readonly address: string,
    private readonly joining: Joining,
    private readonly signal: AbortSignal,
  ) {
    signal.addEventListener('abort', () => this.pool?.destroy());
  }

  async post(route: Route, fields: unknown, { secret, timeoutMs }: Parameters<Transport['post']>[2]) {
    const body = JSON.stringify(fields);
    const { token, role } = this.joining;
    const byRole = route === 'join' && !token ? role : undefined;
    const url = new URL(this.address + AGENT_ROUTES[byRole ? 'joinByRole' : route]);
    const credential = route === 'join' ? token : secret;
    const headers = byRole
      ? await (await import('../aws/sdk.ts')).signForGateway(byRole.aws.credentials, await byRole.region(), url, {
          headers: JSON_BODY,
          body,
        })
      : { ...JSON_BODY, ...(credential && { 'x-nomad-token': credential }) };
    const client = await clientFor(url);
    this.pool ??= new client.Agent({ keepAlive: true });
    try {
      return await send(url, { method: 'POST', headers, body, timeoutMs, agent: this.pool, signal: this.signal });
    } catch (error) {
      // Whatever swallowed this connection has probably swallowed the idle ones too.
      for (const socket of Object.values(this.pool.freeSockets).flat()) socket?.destroy();
      throw error;
    }
  }
}
