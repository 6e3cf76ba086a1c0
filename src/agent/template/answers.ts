import { isDeepStrictEqual } from 'node:util';
import { isRouting } from '../../model/job/routing.ts';
import type { Template } from '../../model/job.ts';
import type { CatalogueEntry } from '../../protocol/watch.ts';
import { type Dependency, isOutside, nameOf } from '../../template/dependency.ts';
import { messageOf } from '../log.ts';
import { Readings } from '../outside/readings.ts';
import type { TaskContext } from '../task/hook.ts';
import { later } from './later.ts';
import type { RawAnswer as Answer } from './renderer.ts';
import { readTaskFile } from './task-files.ts';
import { Unfound } from './unfound.ts';

const FILE_POLL_MS = 2000;
/** Bounds the files that one task's templates read. Each is polled, held in memory and copied for every rendering. */
const MAX_FILES = 200;
const MAX_FILE_BYTES = 16 * 1024 * 1024;
const TOO_MANY_FILES = `a task's templates may read at most ${MAX_FILES} files, of ${MAX_FILE_BYTES / 1024 / 1024} MiB in all`;

/** The latest answers to all that one task's templates read: from the cluster by watches, and from elsewhere by polling. */
export class Answers {
  readonly latest = new Map<string, Answer>();
  readonly outside: Readings;
  private readonly revisions = new Map<string, { service: string; revision: number }>();
  private readonly unfound: Unfound;
  private readonly stops = new Map<string, () => void>();

  constructor(
    private readonly context: TaskContext,
    private readonly onChange: () => void,
  ) {
    this.unfound = new Unfound(context);
    this.outside = new Readings(context, (name, answer) => {
      if (!answer) return void this.latest.delete(name);
      if (isDeepStrictEqual(answer, this.latest.get(name))) return;
      this.latest.set(name, answer);
      this.onChange();
    });
  }

  stop(): void {
    this.follow([], false);
    this.outside.stop();
  }

  /** Follows these dependencies and no others. `isDelivered` says that the task's files hold all the latest answers. */
  follow(dependencies: readonly Dependency[], isDelivered: boolean): void {
    this.outside.follow(dependencies.filter(isOutside), isDelivered);
    const inside = dependencies.filter((dependency) => !isOutside(dependency));
    const wanted = new Map(inside.map((dependency) => [nameOf(dependency), dependency]));
    for (const [name, stop] of this.stops) {
      if (wanted.has(name)) continue;
      stop();
      this.stops.delete(name);
      this.latest.delete(name);
      this.revisions.delete(name);
    }
    let files = 0;
    for (const [name, dependency] of wanted) {
      if (dependency.kind === 'file') files++;
      if (this.stops.has(name)) continue;
      const take = (answer: Answer, revision?: number): void => {
        const hasRevision = dependency.kind === 'service' && revision !== undefined;
        if (hasRevision) this.revisions.set(name, { service: dependency.name, revision });
        else if (isDeepStrictEqual(answer, this.latest.get(name))) return;
        this.latest.set(name, answer);
        this.onChange();
      };
      if (dependency.kind === 'secret') {
        const stop = this.context.watchSecret(dependency.name, take);
        this.stops.set(name, stop ?? (() => {}));
        if (!stop) take({ kind: 'secret', secret: null });
      } else if (dependency.kind === 'service') {
        const stop = this.context.watch(dependency, (answer, revision) => {
          this.unfound.set(dependency.name, answer.kind === 'service' && answer.instances.length === 0);
          take(answer, revision);
        });
        this.stops.set(name, () => {
          stop();
          this.unfound.set(dependency.name, false);
        });
      } else if (dependency.kind !== 'file') {
        this.stops.set(name, this.context.watch(dependency, take));
      } else if (files <= MAX_FILES) {
        this.stops.set(name, this.poll(name, dependency.path, take));
      } else {
        this.stops.set(name, () => {});
        take({ kind: 'denied', reason: TOO_MANY_FILES });
      }
    }
  }

  /** How new each service's latest answer is. */
  serviceRevisions(): Map<string, number> {
    return new Map([...this.revisions.values()].map(({ service, revision }) => [service, revision]));
  }

  /** Only a template that routes is told which instances are starting. No template can tell a canary. */
  latestFor(block: Template): Map<string, Answer> {
    const seen = ({ starting, canary, ...entry }: CatalogueEntry): CatalogueEntry =>
      starting && isRouting(block) ? { ...entry, starting } : entry;
    const view = (answer: Answer): Answer =>
      answer.kind === 'service' ? { ...answer, instances: answer.instances.map(seen) } : answer;
    return new Map([...this.latest].map(([name, answer]) => [name, view(answer)]));
  }

  private hasRoom(name: string, answer: Answer): boolean {
    const all = [...new Map(this.latest).set(name, answer).values()];
    return all.reduce((sum, each) => sum + (each.kind === 'file' ? (each.bytes?.length ?? 0) : 0), 0) <= MAX_FILE_BYTES;
  }

  private poll(name: string, path: string, take: (answer: Answer) => void): () => void {
    let cancel: (() => void) | undefined;
    let stopped = false;
    const read = async (): Promise<void> => {
      const answer = await readTaskFile(this.context, path).then(
        (bytes): Answer => ({ kind: 'file', bytes }),
        (error: unknown): Answer => ({ kind: 'denied', reason: messageOf(error) }),
      );
      if (stopped) return;
      cancel = later(this.context.clock, FILE_POLL_MS, read);
      take(this.hasRoom(name, answer) ? answer : { kind: 'denied', reason: TOO_MANY_FILES });
    };
    void read();
    return () => {
      stopped = true;
      cancel?.();
    };
  }
}
