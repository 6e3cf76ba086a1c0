import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import type { DockerConfig } from '../../../model/drivers/docker.ts';
import { formatMs } from '../../../model/job/duration.ts';
import { openInside } from '../../host/confine.ts';
import { loadRecord, trySaveRecord } from '../../host/records.ts';
import { messageOf } from '../../log.ts';
import { PermanentError, type TaskDirectories } from '../driver.ts';
import { type Credentials, credentialsFor } from './credentials.ts';
import { allowing, type Engine, type EngineRequest, refusedWith } from './engine.ts';
import type { DockerSettings } from './settings.ts';

const Image = z.object({ Id: z.string() });
const Step = z.object({ error: z.string().optional() });
/** The images that this node pulled, each with when it was last wanted. Others are the operator's, and stay. */
const Saved = z.object({ version: z.literal(1), pulled: z.array(z.tuple([z.string(), z.number()])) });

type Wanted = Pick<DockerConfig, 'image'> &
  Partial<Pick<DockerConfig, 'auth' | 'auth_soft_fail' | 'force_pull' | 'image_pull_timeout'>>;

interface Progress {
  signal: AbortSignal;
  note(message: string): void;
}

/** An image's name with its tag, since the engine would pull every tag of a bare name. */
export function fullName(image: string): string {
  const name = image.replace(/^https?:\/\//, '');
  return /[:@]/.test(name.slice(name.lastIndexOf('/') + 1)) ? name : `${name}:latest`;
}

export class Images {
  private readonly recordPath: string;
  private readonly pulled: Map<string, number>;
  /** Tasks that want the same image at once share a pull, which spares a registry's rate limit. */
  private readonly pulls = new Map<string, { done: Promise<void>; waiters: number; abort: AbortController }>();

  constructor(
    private readonly engine: Engine,
    private readonly settings: DockerSettings,
    dataDir: string,
  ) {
    this.recordPath = join(dataDir, 'client', 'docker-images.json');
    this.pulled = new Map(loadRecord(this.recordPath, Saved)?.pulled);
  }

  async idOf(name: string): Promise<string | undefined> {
    const found = await this.engine.call('GET', `/images/${encodeURIComponent(name)}/json`).catch(allowing(404));
    return found === undefined ? undefined : Image.parse(found).Id;
  }

  /** Pulls an image that is absent, is tagged `latest`, or has `force_pull`. */
  async ensure(wanted: Wanted, progress: Progress): Promise<void> {
    const name = fullName(wanted.image);
    const present = await this.idOf(name).catch((error: unknown) => {
      throw refusedWith(error, 400) ? new PermanentError(`bad image "${name}": ${messageOf(error)}`) : error;
    });
    if (present && this.pulled.has(present)) this.remember(present);
    if (present && !wanted.force_pull && !name.endsWith(':latest')) return;
    progress.note(`Downloading image ${name}`);
    try {
      const credentials = await credentialsFor(name, wanted.auth, this.settings.auth).catch((error: unknown) => {
        if (!wanted.auth_soft_fail) throw error;
        return undefined;
      });
      await this.sharePull(
        name,
        credentials,
        wanted.image_pull_timeout || this.settings.image_pull_timeout,
        progress.signal,
      );
    } catch (error) {
      const message = `Failed to pull ${name}: ${messageOf(error)}`;
      // A registry's outage need not keep a task from restarting on the image that it had.
      if (present && !wanted.force_pull) return progress.note(`${message}; using the copy on this node`);
      throw refusedWith(error, 400, 404) ? new PermanentError(message) : new Error(message);
    }
    const id = await this.idOf(name);
    if (id && id !== present) this.remember(id);
  }

  async load(archive: string, directories: TaskDirectories, signal: AbortSignal): Promise<void> {
    const { handle } = await openInside(directories.root, join(directories.local, archive));
    const body = handle.createReadStream();
    await this.follow('/images/load', { body, query: { quiet: '1' }, signal }).finally(() => body.destroy());
  }

  /** Removes pulled images that nothing has used for `gc.image_delay`. */
  async collect(inUse: ReadonlySet<string>): Promise<void> {
    const { image, image_delay } = this.settings.gc;
    for (const [id, wantedAt] of image ? this.pulled : []) {
      if (inUse.has(id)) this.pulled.set(id, Date.now());
      else if (Date.now() - wantedAt >= image_delay) {
        // The engine refuses, with 409, to remove an image that another's container or tag holds.
        await this.engine.call('DELETE', `/images/${id}`).catch(allowing(404, 409));
        if (await this.idOf(id)) this.remember(id);
        else this.forget(id);
      }
    }
  }

  /** Reads a reply that reports its progress, and its failure, line by line after a 200. */
  async follow(path: string, call: EngineRequest): Promise<void> {
    const input = await this.engine.open('POST', path, call);
    try {
      for await (const line of createInterface({ input })) {
        const error = line && Step.parse(JSON.parse(line)).error;
        if (error) throw new Error(error);
      }
      if (!input.complete) throw new Error('Docker broke off');
    } finally {
      input.destroy();
    }
  }

  private async sharePull(
    name: string,
    credentials: Credentials | undefined,
    timeoutMs: number,
    signal: AbortSignal,
  ): Promise<void> {
    signal.throwIfAborted();
    const key = JSON.stringify([name, credentials]);
    const pull = this.pulls.get(key) ?? this.startPull(name, credentials);
    this.pulls.set(key, pull);
    pull.waiters++;
    const settled = new AbortController();
    const timeout = sleep(timeoutMs, undefined, { signal: AbortSignal.any([signal, settled.signal]) }).then(() => {
      throw new Error(`it took more than ${formatMs(timeoutMs)}, its image_pull_timeout`);
    });
    try {
      await Promise.race([pull.done, timeout]);
    } finally {
      settled.abort();
      if (--pull.waiters === 0) {
        this.pulls.delete(key);
        pull.abort.abort();
      }
    }
  }

  private startPull(name: string, credentials: Credentials | undefined) {
    const abort = new AbortController();
    const encoded = Buffer.from(JSON.stringify(credentials ?? {}))
      .toString('base64')
      .replaceAll('+', '-')
      .replaceAll('/', '_');
    const call = { query: { fromImage: name }, headers: { 'x-registry-auth': encoded }, signal: abort.signal };
    return { done: this.follow('/images/create', call), waiters: 0, abort };
  }

  private remember(id: string): void {
    this.pulled.set(id, Date.now());
    this.save();
  }

  private forget(id: string): void {
    this.pulled.delete(id);
    this.save();
  }

  private save(): void {
    trySaveRecord(this.recordPath, { version: 1, pulled: [...this.pulled] });
  }
}
