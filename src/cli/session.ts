import * as z from 'zod/mini';
import { Client, type Reply } from '../client/client.ts';
import { ApiError, ConnectionError } from '../client/errors.ts';
import { nodeTransport, throughSocket } from '../front/transport.ts';
import { shortId } from '../model/short-id.ts';
import { DEFAULT_ADDRESS } from './declare.ts';
import { Terminal } from './output/terminal.ts';
import type { Block } from './output/text.ts';
import { EXIT, type Shell } from './shell.ts';

const SharedOptions = z.partial(
  z.object({
    address: z.string(),
    token: z.string(),
    namespace: z.string(),
    color: z.boolean(),
    json: z.boolean(),
    verbose: z.boolean(),
    detach: z.boolean(),
    wait: z.unknown(),
    yes: z.boolean(),
  }),
);

/** One run of a command: where it connects, how it prints and how it exits. */
export class Session {
  readonly terminal: Terminal;
  exitCode: number = EXIT.ok;
  /** The exit code if the command throws. */
  failureCode: number = EXIT.failed;
  options: z.infer<typeof SharedOptions> = {};

  constructor(readonly shell: Shell) {
    this.terminal = new Terminal(shell);
  }

  configure(options: unknown): void {
    this.options = SharedOptions.parse(options);
    if (this.options.color === false) this.terminal.colour = false;
  }

  get client(): Client {
    const token = (this.options.token ?? this.setting('TOKEN'))?.trim();
    if (token && !/^[!-~]+$/.test(token)) {
      const source = this.options.token ? '--token' : this.shell.env.DROVER_TOKEN ? 'DROVER_TOKEN' : 'NOMAD_TOKEN';
      throw new Error(
        `The token holds a character that no token has. If ${source} came from a file, save that as UTF-8`,
      );
    }
    return new Client({
      ...wayTo(this.options.address ?? this.setting('ADDR') ?? DEFAULT_ADDRESS),
      token,
      namespace: this.namespace,
      signal: this.shell.signal,
    });
  }

  get namespace(): string | undefined {
    return this.options.namespace || this.setting('NAMESPACE');
  }

  readonly id = (id: string): string => (this.options.verbose ? id : shortId(id));

  /** Prints a reply: as it came with `--json`, otherwise as the view lays it out. */
  async show<T>(reply: Reply<T>, view: (value: T) => Block[] | Promise<Block[]>): Promise<void> {
    if (this.options.json) this.terminal.json(reply.json);
    else this.terminal.print(...(await view(reply.value)));
  }

  hintFor(error: unknown): string | undefined {
    if (error instanceof ConnectionError) return 'Set the address with --address or DROVER_ADDR, or run `drover dev`.';
    if (!(error instanceof ApiError) || ![401, 403].includes(error.status)) return undefined;
    if (error.body.includes('ACL token expired')) return 'With single sign-on, `drover login` gives a new one.';
    return this.client.connection.token ? undefined : 'No token was sent. Set DROVER_TOKEN, or pass --token.';
  }

  private setting(name: string): string | undefined {
    return this.shell.env[`DROVER_${name}`] || this.shell.env[`NOMAD_${name}`] || undefined;
  }
}

function wayTo(address: string) {
  const socket = /^unix:\/\/(\/.+)/.exec(address)?.[1];
  return socket ? throughSocket(socket) : { address: parseAddress(address), transport: nodeTransport };
}

export function parseAddress(address: string): URL {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (!url || !['http:', 'https:'].includes(url.protocol)) {
    throw new Error(`The address "${address}" must start with http:// or https://`);
  }
  if (url.href !== `${url.origin}/`) throw new Error(`The address must be only a host and port, as in ${url.origin}`);
  return url;
}
