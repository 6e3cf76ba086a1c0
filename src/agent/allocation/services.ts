import { createHash } from 'node:crypto';
import { JOB_LIMITS } from '../../model/job/limits.ts';
import type { Service } from '../../model/job.ts';
import { offersIn } from '../../model/offers.ts';
import type { CheckResult, ServiceInstance } from '../../model/report.ts';
import { messageOf } from '../log.ts';
import type { AllocationRecord } from '../records.ts';
import { allocationEnvironment, innerPort, nodeVariables } from '../task/environment.ts';
import type { TaskOwner, TaskRunner } from '../task/runner.ts';
import { inTurn } from '../task/turns.ts';
import { type CheckOwner, type CheckPlan, CheckRunner } from './check.ts';
import { isMain, isPoststop } from './lifecycle.ts';
import { fillServices } from './service-text.ts';

const MAX_NAME = 256;
/**
 * Bounds one allocation's entries as JSON. The control plane could not store more, and would fail the node's every
 * sync.
 */
const MAX_CATALOGUE_BYTES = 256 * 1024;
const MAX_ENTRIES = JOB_LIMITS.servicesPerGroup;
const LIMITS = `${JOB_LIMITS.serviceNamesPerGroup} names, ${MAX_ENTRIES} services, ${MAX_ENTRIES} checks and ${MAX_CATALOGUE_BYTES / 1024} KiB`;

interface Registration {
  instance: Omit<ServiceInstance, 'passing' | 'starting'>;
  checkIds: string[];
  /** The service is out of the catalogue while its tasks restart. */
  isAway: boolean;
  /** The tasks behind the service all run. */
  isServed: boolean;
}

/** Where a service is written: in a task, or in the group. */
interface Scope {
  runner: TaskRunner | undefined;
  /** The services, with `${…}` filled in. */
  services: readonly Service[];
}

const idOf = (...parts: unknown[]): string =>
  createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 32);
const isServing = (runner: TaskRunner): boolean => runner.record.state === 'running' && !runner.withdrawn;
const isSameList = (one: unknown[], other: unknown[]): boolean =>
  one.length === other.length && one.every((each, index) => each === other[index]);

/** An allocation's part of the catalogue, and the checks behind it. All is worked out afresh from the tasks' state. */
export class Services {
  /** Why a service is left out of the catalogue, if one is. */
  problem: string | undefined;
  private registrations: Registration[] = [];
  private isTelling = false;
  private bytes = 0;
  private names = new Set<string>();
  /** What the entries were last worked out from. */
  private basis: unknown[] = [];
  /** Filling in needs a task's whole environment, so it is done once for each run. The group's key is undefined. */
  private readonly filled = new Map<
    TaskRunner | undefined,
    { basis: unknown[]; services: Service[]; problem?: string }
  >();
  private checks = new Map<string, { runner: CheckRunner; key: string }>();

  constructor(
    private readonly owner: Pick<TaskOwner, 'deps' | 'waits' | 'facts' | 'changed' | 'save' | 'shutdown'>,
    private readonly record: AllocationRecord,
    private readonly tasks: readonly TaskRunner[],
  ) {}

  instances(): ServiceInstance[] {
    return this.registrations
      .filter(({ isAway }) => !isAway)
      .map(({ instance, checkIds, isServed }) => ({
        ...instance,
        passing: checkIds.every((id) => this.checks.get(id)?.runner.result.status === 'success'),
        starting: !isServed || checkIds.some((id) => this.checks.get(id)?.runner.starting) || undefined,
      }));
  }

  /** Whether every service is in the catalogue, and has passed since its tasks started. */
  areReady(): boolean {
    return this.registrations.every(({ isAway }) => !isAway) && this.instances().every(({ starting }) => !starting);
  }

  /** The names of the services that have been in the catalogue, and that consumers must not route to now. */
  withdrawn(): string[] {
    const served = this.registrations.filter(({ isAway, isServed }) => isServed && !isAway);
    const present = new Set(served.map(({ instance }) => instance.id));
    return (this.record.listed ?? []).filter(({ id }) => !present.has(id)).map(({ name }) => name);
  }

  results(): CheckResult[] {
    return [...this.checks.values()].map(({ runner }) => runner.result);
  }

  /** Works the catalogue entries out again. `open` holds from the allocation's start until the agent lets go of it. */
  refresh(open: boolean): void {
    const basis = open ? this.presentBasis() : [];
    if (isSameList(basis, this.basis)) return;
    this.basis = basis;
    const before = this.checks;
    this.checks = new Map();
    this.registrations = [];
    this.bytes = 0;
    this.names = new Set();
    this.problem = undefined;
    for (const scope of open ? this.scopes() : []) {
      for (const [position, service] of scope.services.entries()) this.register(scope, service, position, before);
    }
    for (const [id, { runner }] of before) if (this.checks.get(id)?.runner !== runner) runner.stop();
    this.remember();
  }

  /** Updates in place can rename services without end, so only the latest are kept. */
  private remember(): void {
    const { listed = [] } = this.record;
    const known = new Set(listed.map(({ id }) => id));
    const added = this.registrations.flatMap(({ instance: { id, name } }) => (known.has(id) ? [] : { id, name }));
    if (added.length > 0) this.record.listed = [...listed, ...added].slice(-2 * MAX_ENTRIES);
  }

  private presentBasis(): unknown[] {
    const { assignment, job, node } = this.owner.facts();
    const ofTask = ({ record, run, withdrawn, isInDoubt }: TaskRunner) => [
      record.state,
      record.runId,
      record.unlisted,
      run,
      withdrawn,
      isInDoubt,
    ];
    return [assignment, job, node, this.record.ending, ...this.tasks.flatMap(ofTask)];
  }

  /** A task's services are listed while it runs. Once the allocation is ending, only those of poststop tasks are. */
  private scopes(): Scope[] {
    const { ending } = this.record;
    const facts = this.owner.facts();
    const runners = this.tasks.filter((each) => isServing(each) && (!ending || isPoststop(each)));
    const holders = (ending ? runners : [undefined, ...runners]).filter(
      (runner) => (runner?.task ?? facts.group).Services.length > 0,
    );
    const node = holders.length > 0 && JSON.stringify(facts.node);
    return holders.map((runner) => ({
      runner,
      services: this.fill(runner, [facts.assignment, facts.job, node, runner?.record.runId, runner?.isInDoubt]),
    }));
  }

  private fill(runner: TaskRunner | undefined, basis: unknown[]): Service[] {
    let known = this.filled.get(runner);
    if (!known || !isSameList(known.basis, basis)) {
      const facts = this.owner.facts();
      try {
        const variables =
          runner?.setup.environment('public').variables ??
          new Map([...nodeVariables(facts), ...allocationEnvironment(facts)]);
        const withSecrets = runner?.setup.hasSecrets ? runner.setup.environment().variables : variables;
        // One more than the limit is kept, to be named as left out.
        const written = (runner?.task ?? facts.group).Services.slice(0, MAX_ENTRIES + 1);
        known = { basis, services: fillServices(written, variables, withSecrets) };
      } catch (error) {
        known = { basis, services: [], problem: `services are not registered: ${messageOf(error)}` };
      }
      this.filled.set(runner, known);
    }
    this.problem ??= known.problem;
    return known.services;
  }

  private register(scope: Scope, service: Service, position: number, before: Services['checks']): void {
    const { assignment } = this.owner.facts();
    const task = scope.runner?.record.name;
    const name = service.Name.slice(0, MAX_NAME) || assignment.group.slice(0, MAX_NAME);
    if (this.registrations.length === MAX_ENTRIES || this.checks.size + service.Checks.length > MAX_ENTRIES) {
      this.leaveOut(name);
      return;
    }
    const where = (mode: string, label: string) => this.locate(scope, mode, label, service.Address);
    const id = idOf(assignment.allocId, task, name, position);
    const isAway = !scope.runner && this.isAway(service);
    const checkIds = service.Checks.map((check, index) => {
      const plan = {
        id: idOf(id, index),
        service: name,
        task,
        check,
        ...where(check.AddressMode, check.PortLabel || service.PortLabel),
      };
      this.keepChecking(plan, this.named(check.TaskName || service.TaskName) ?? scope.runner, isAway, before);
      return plan.id;
    });
    const tags = assignment.canary && service.CanaryTags.length > 0 ? service.CanaryTags : service.Tags;
    const meta = assignment.canary && Object.keys(service.CanaryMeta).length > 0 ? service.CanaryMeta : service.Meta;
    const offer = service.OfferTo ? { offeredTo: offersIn(service.OfferTo) } : {};
    const instance = { id, name, ...where(service.AddressMode, service.PortLabel), tags, meta, ...offer };
    const subjects = this.subjectsOf(this.named(service.TaskName) ?? scope.runner);
    const isServed = subjects.length > 0 && subjects.every(isServing);
    if (instance.address) this.list({ instance, checkIds, isAway, isServed });
  }

  /** Any task may be the one behind a group's service, unless the service names it. */
  private isAway({ TaskName }: Service): boolean {
    const named = this.named(TaskName);
    return (named ? [named] : this.tasks).some(({ record }) => record.unlisted);
  }

  /** The tasks behind a service or a check. With no `own` task, it is the group's. */
  private subjectsOf(own: TaskRunner | undefined): TaskRunner[] {
    return own ? [own] : this.tasks.filter((each) => isMain(each) && !each.isDead);
  }

  private named(name: string): TaskRunner | undefined {
    return this.tasks.find(({ record }) => record.name === name);
  }

  /** Leaves out services that would not fit. Their size is known only here, once `${…}` has been filled in. */
  private list(registration: Registration): void {
    const { name } = registration.instance;
    const bytes = this.bytes + Buffer.byteLength(JSON.stringify(registration.instance));
    const isOneNameTooMany = !this.names.has(name) && this.names.size === JOB_LIMITS.serviceNamesPerGroup;
    if (bytes > MAX_CATALOGUE_BYTES || isOneNameTooMany) {
      this.leaveOut(name);
      return;
    }
    this.bytes = bytes;
    this.names.add(name);
    this.registrations.push(registration);
  }

  private leaveOut(name: string): void {
    this.problem ??= `service "${name}" is not registered: an allocation's services are limited to ${LIMITS}`;
  }

  /** The address is empty while it belongs to a container that has not started. */
  private locate({ runner }: Scope, mode: string, label: string, written: string): { address: string; port: number } {
    const { assignment, node } = this.owner.facts();
    const named = assignment.ports.filter((port) => port.label === label);
    const port = named.find((each) => each.task === runner?.record.name) ?? named[0];
    const literal = /^\d{1,5}$/.test(label) ? Number(label) : 0;
    const onHost = port?.address ?? node.fingerprint.networks[0]?.address ?? '';
    if (['', 'auto', 'host'].includes(mode)) return { address: written || onHost, port: port?.value ?? literal };
    const runs = (runner ? [runner] : this.tasks).filter(isServing).map(({ record }) => record);
    const address = runs.find((run) => run.address)?.address ?? (runs.length > 0 ? onHost : '');
    return { address, port: port ? innerPort(port) : literal };
  }

  /** A check starts over with each run of its tasks, and stays pending between them. */
  private keepChecking(
    plan: CheckPlan,
    own: TaskRunner | undefined,
    isAway: boolean,
    before: Services['checks'],
  ): void {
    const subjects = this.subjectsOf(own);
    const active = !isAway && subjects.length > 0 && subjects.every(isServing);
    const key = idOf(plan, active && subjects.map(({ record }) => record.runId));
    const kept = before.get(plan.id);
    const runner = kept?.key === key ? kept.runner : this.newCheck(plan, subjects[0], own ? [own] : this.tasks, key);
    this.checks.set(plan.id, { runner, key });
    if (active && subjects.every(({ run }) => run)) runner.start();
  }

  /** Many checks may change at once, so those that change while one waits its turn are told with it. */
  private async tellOfChecks(): Promise<void> {
    const { owner, record } = this;
    if (this.isTelling) return;
    this.isTelling = true;
    await inTurn(owner.deps.clock, () => {
      this.isTelling = false;
      if (owner.waits.halted) return;
      record.checks = [...this.checks.values()].map(({ key, runner: { result, starting } }) => ({
        key,
        result,
        starting,
      }));
      void owner.save();
      owner.changed();
    });
  }

  /** A script runs beside `host`, and `check_restart` restarts those of `restarted` that run. */
  private newCheck(
    plan: CheckPlan,
    host: TaskRunner | undefined,
    restarted: readonly TaskRunner[],
    key: string,
  ): CheckRunner {
    const { owner, record } = this;
    const checkOwner: CheckOwner = {
      deps: owner.deps,
      waits: owner.waits,
      changed: () => void this.tellOfChecks(),
      exec: async (command, timeoutMs) => {
        if (!host) throw new Error('a script check needs a task');
        return host.exec(command, timeoutMs);
      },
      redact: (text) => this.tasks.reduce((left, { setup }) => setup.redact(left), text),
      restart: (reason) => owner.shutdown.restart(restarted, { reason, cost: 'counted' }),
    };
    return new CheckRunner(
      checkOwner,
      plan,
      record.checks?.find((each) => each.key === key),
    );
  }
}
