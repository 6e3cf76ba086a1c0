import { serviceMeant, serviceQuery } from '../../model/offers.ts';
import { MAX_UNFOUND } from '../../model/report.ts';
import { wordUnfound } from '../../wording/offers.ts';
import type { TaskContext } from '../task/hook.ts';
import { later } from './later.ts';

/** A service of the task's own namespace is often just starting, so it is told of only after this long. */
const GRACE_MS = 15_000;

/** Tells of the services that a task's templates look up and find nothing of. Such a template still renders. */
export class Unfound {
  private readonly empty = new Map<string, { isTold: boolean; cancel?: () => void }>();

  constructor(private readonly context: TaskContext) {}

  set(query: string, isEmpty: boolean): void {
    const known = this.empty.get(query);
    if (isEmpty === (known !== undefined)) return;
    if (known) {
      known.cancel?.();
      this.empty.delete(query);
      if (known.isTold) this.report();
      return;
    }
    const { namespace: own, clock } = this.context;
    const isLocal = serviceMeant(query, own).namespace === own;
    const cancel = isLocal ? later(clock, GRACE_MS, () => this.tell(query)) : undefined;
    this.empty.set(query, { isTold: false, cancel });
    if (!isLocal) this.tell(query);
  }

  private tell(query: string): void {
    const own = this.context.namespace;
    const { namespace, name } = serviceMeant(query, own);
    const hint =
      namespace === own ? `; one of another namespace is looked up as "${serviceQuery(name, 'NAMESPACE')}"` : '';
    // A task keeps few events, and a template can look up hundreds of services.
    if (this.told().length < MAX_UNFOUND)
      this.context.event('Template', `A template finds ${wordUnfound(query, own)}${hint}`);
    this.empty.set(query, { isTold: true });
    this.report();
  }

  private told(): string[] {
    return [...this.empty].flatMap(([query, { isTold }]) => (isTold ? query : []));
  }

  private report(): void {
    this.context.unfound(this.told().slice(0, MAX_UNFOUND));
  }
}
