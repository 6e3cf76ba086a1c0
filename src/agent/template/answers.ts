import { isDeepStrictEqual } from 'node:util';
import { type Answer, type Dependency, nameOf } from '../../template/render.ts';
import { messageOf } from '../log.ts';
import type { TaskContext } from '../task/hook.ts';
import { later } from './later.ts';
import { readTaskFile } from './task-files.ts';

const FILE_POLL_MS = 2000;

/** The latest answers to all that one task's templates read: from the cluster by watches, and from files by polling. */
export class Answers {
  readonly latest = new Map<string, Answer>();
  private readonly stops = new Map<string, () => void>();

  constructor(
    private readonly context: TaskContext,
    private readonly onChange: () => void,
  ) {}

  /** Follows these dependencies and no others. */
  follow(dependencies: readonly Dependency[]): void {
    const wanted = new Map(dependencies.map((dependency) => [nameOf(dependency), dependency]));
    for (const [name, stop] of this.stops) {
      if (wanted.has(name)) continue;
      stop();
      this.stops.delete(name);
      this.latest.delete(name);
    }
    for (const [name, dependency] of wanted) {
      if (this.stops.has(name)) continue;
      const take = (answer: Answer): void => {
        if (isDeepStrictEqual(answer, this.latest.get(name))) return;
        this.latest.set(name, answer);
        this.onChange();
      };
      this.stops.set(
        name,
        dependency.kind === 'file' ? this.poll(dependency.path, take) : this.context.watch(dependency, take),
      );
    }
  }

  private poll(path: string, take: (answer: Answer) => void): () => void {
    let cancel: (() => void) | undefined;
    let stopped = false;
    const read = async (): Promise<void> => {
      const answer = await readTaskFile(this.context, path).then(
        (text): Answer => ({ kind: 'file', text }),
        (error: unknown): Answer => ({ kind: 'denied', reason: messageOf(error) }),
      );
      if (stopped) return;
      cancel = later(this.context.clock, FILE_POLL_MS, read);
      take(answer);
    };
    void read();
    return () => {
      stopped = true;
      cancel?.();
    };
  }
}
