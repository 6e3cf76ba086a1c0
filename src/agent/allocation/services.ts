import { createHash } from 'node:crypto';
import { JOB_LIMITS } from '../../model/job/limits.ts';
import type { Check, Service } from '../../model/job.ts';
import type { CheckResult, ServiceInstance } from '../../model/report.ts';
import type { AllocationRecord } from '../records.ts';
import { allocationEnvironment, innerPort, interpolate, nodeVariables, type Variables } from '../task/environment.ts';
import type { TaskOwner, TaskRunner } from '../task/runner.ts';
import { type CheckOwner, type CheckPlan, CheckRunner } from './check.ts';
import { isMain, isPoststop } from './lifecycle.ts';

const MAX_NAME = 256;
/**
 * Bounds one allocation's entries as JSON. The control plane could not store more, and would fail the node's every
 * sync.
 */
const MAX_CATALOGUE_BYTES = 256 * 1024;

interface Registration {
  instance: Omit<ServiceInstance, 'passing'>;
  checkIds: string[];
}

/** Where a service is written: in a task, or in the group. */
interface Scope {
  runner: TaskRunner | undefined;
  services: readonly Service[];
  variables(): Variables;
}

const idOf = (...parts: unknown[]): string =>
  createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 32);
const isServing = (runner: TaskRunner): boolean => runner.record.state === 'running' && !runner.withdrawn;

/** An allocation's part of the catalogue, and the checks behind it. All is worked out afresh from the tasks' state. */
export class Services {
  /** Why a service is left out of the catalogue, if one is. */
  problem: string | undefined;
  private registrations: Registration[] = [];
  private bytes = 0;
  private checks = new Map<string, { runner: CheckRunner; key: string }>();

  constructor(
    private readonly owner: Pick<TaskOwner, 'deps' | 'waits' | 'facts' | 'changed' | 'save'>,
    private readonly record: AllocationRecord,
    private readonly tasks: readonly TaskRunner[],
  ) {}

  instances(): ServiceInstance[] {
    return this.registrations.map(({ instance, checkIds }) => ({
      ...instance,
      passing: checkIds.every((id) => this.checks.get(id)?.runner.result.status === 'success'),
    }));
  }

  results(): CheckResult[] {
    return [...this.checks.values()].map(({ runner }) => runner.result);
  }

  /** Works the catalogue entries out again. `open` holds from the allocation's start until the agent lets go of it. */
  refresh(open: boolean): void {
    const before = this.checks;
    this.checks = new Map();
    this.registrations = [];
    this.bytes = 0;
    this.problem = undefined;
    for (const scope of open ? this.scopes() : []) {
      for (const [position, service] of scope.services.entries()) this.register(scope, service, position, before);
    }
    for (const [id, { runner }] of before) if (this.checks.get(id)?.runner !== runner) runner.stop();
  }

  /** A task's services are listed while it runs. Once the allocation is ending, only those of poststop tasks are. */
  private scopes(): Scope[] {
    const { ending } = this.record;
    const facts = this.owner.facts();
    const variables = () => new Map([...nodeVariables(facts), ...allocationEnvironment(facts)]);
    const ofTasks = this.tasks
      .filter((each) => isServing(each) && (!ending || isPoststop(each)))
      .map((runner) => ({
        runner,
        services: runner.task.Services,
        variables: () => runner.setup.environment().variables,
      }));
    return ending ? ofTasks : [{ runner: undefined, services: facts.group.Services, variables }, ...ofTasks];
  }

  private register(scope: Scope, service: Service, position: number, before: Services['checks']): void {
    const { assignment } = this.owner.facts();
    const variables = scope.variables();
    const fill = (text: string) => interpolate(text, variables);
    const task = scope.runner?.record.name;
    const name = fill(service.Name).slice(0, MAX_NAME) || assignment.group.slice(0, MAX_NAME);
    const where = (mode: string, label: string) => this.locate(scope, mode, fill(label), fill(service.Address));
    const id = idOf(assignment.allocId, task, name, position);
    const checkIds = service.Checks.map((written, index) => {
      const check = fillCheck(written, fill);
      const plan = {
        id: idOf(id, index),
        service: name,
        task,
        check,
        ...where(check.AddressMode, check.PortLabel || service.PortLabel),
      };
      this.keepChecking(plan, this.subjects(scope, check.TaskName || service.TaskName), before);
      return plan.id;
    });
    const tags = assignment.canary && service.CanaryTags.length > 0 ? service.CanaryTags : service.Tags;
    const meta = assignment.canary && Object.keys(service.CanaryMeta).length > 0 ? service.CanaryMeta : service.Meta;
    const filledMeta = Object.fromEntries(Object.entries(meta).map(([key, value]) => [fill(key), fill(value)]));
    const instance = {
      id,
      name,
      ...where(service.AddressMode, service.PortLabel),
      tags: tags.map(fill),
      meta: filledMeta,
    };
    if (instance.address) this.list({ instance, checkIds });
  }

  /** Leaves out services that would not fit. Their size is known only here, once `${…}` has been filled in. */
  private list(registration: Registration): void {
    const { name } = registration.instance;
    const bytes = this.bytes + Buffer.byteLength(JSON.stringify(registration.instance));
    const names = new Set([name, ...this.registrations.map(({ instance }) => instance.name)]);
    if (bytes > MAX_CATALOGUE_BYTES || names.size > JOB_LIMITS.serviceNamesPerGroup) {
      const limits = `${JOB_LIMITS.serviceNamesPerGroup} names and ${MAX_CATALOGUE_BYTES / 1024} KiB`;
      this.problem ??= `service "${name}" is not registered: an allocation's services are limited to ${limits}`;
      return;
    }
    this.bytes = bytes;
    this.registrations.push(registration);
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

  /** The tasks that a check is about. */
  private subjects({ runner }: Scope, named: string): TaskRunner[] {
    const chosen = this.tasks.find((each) => each.record.name === named) ?? runner;
    return chosen ? [chosen] : this.tasks.filter((each) => isMain(each) && !each.isDead);
  }

  /** A check starts over with each run of its tasks, and stays pending between them. */
  private keepChecking(plan: CheckPlan, subjects: TaskRunner[], before: Services['checks']): void {
    const active = subjects.length > 0 && subjects.every(isServing);
    const key = idOf(plan, active && subjects.map(({ record }) => record.runId));
    const kept = before.get(plan.id);
    const runner = kept?.key === key ? kept.runner : this.newCheck(plan, subjects, key);
    this.checks.set(plan.id, { runner, key });
    if (active && subjects.every(({ run }) => run)) runner.start();
  }

  private newCheck(plan: CheckPlan, subjects: TaskRunner[], key: string): CheckRunner {
    const { owner, record } = this;
    const checkOwner: CheckOwner = {
      deps: owner.deps,
      waits: owner.waits,
      changed: () => {
        record.checks = [...this.checks.values()].map((each) => ({ key: each.key, result: each.runner.result }));
        void owner.save();
        owner.changed();
      },
      exec: async (command, timeoutMs) => {
        if (!subjects[0]) throw new Error('a script check needs a task');
        return subjects[0].exec(command, timeoutMs);
      },
      restart: (reason) => {
        for (const subject of subjects) subject.restart(reason, 'counted');
      },
    };
    return new CheckRunner(checkOwner, plan, record.checks?.find((each) => each.key === key)?.result);
  }
}

function fillCheck(check: Check, fill: (text: string) => string): Check {
  const headers = Object.entries(check.Header).map(([name, values]) => [fill(name), values.map(fill)]);
  return {
    ...check,
    Name: fill(check.Name),
    Command: fill(check.Command),
    Args: check.Args.map(fill),
    Path: fill(check.Path),
    Method: fill(check.Method),
    Body: fill(check.Body),
    TLSServerName: fill(check.TLSServerName),
    Header: Object.fromEntries(headers),
  };
}
