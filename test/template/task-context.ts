import { onTestFinished, vi } from 'vitest';
import { makeTaskDirectories } from '../../src/agent/host/directories.ts';
import { taskDirectories } from '../../src/agent/host/layout.ts';
import { taskFiles } from '../../src/agent/host/task-files.ts';
import { ConnectionGuard } from '../../src/agent/metadata-bar/connections.ts';
import { hostPathOf } from '../../src/agent/task/environment.ts';
import type { TaskHook } from '../../src/agent/task/hook.ts';
import { interpolate } from '../../src/agent/task/interpolation.ts';
import { prepareJob } from '../../src/jobspec/prepare/prepare.ts';
import { systemClock } from '../../src/runtime/clock.ts';
import { systemRandom } from '../../src/runtime/random.ts';
import { nameOf } from '../../src/template/dependency.ts';
import { temporaryDirectory } from '../agent/driver-contract.ts';

function completed(draft) {
  const Tasks = [{ Name: 'main', Driver: 'raw_exec', Config: { command: 'true' }, ...draft }];
  const prepared = prepareJob({ ID: 'job', TaskGroups: [{ Name: 'group', Tasks }] });
  if (!prepared.ok) throw new Error(prepared.problems.join('\n'));
  return prepared.job.TaskGroups[0].Tasks[0];
}

/** A task as its hooks see it, in a real directory, with a cluster whose answers the test sets. */
export function taskBench(
  factory,
  draft,
  {
    settings = {},
    variables = {},
    aws = { isAvailable: false },
    metadataBar = { connections: new ConnectionGuard([]) },
  } = {},
) {
  const directories = taskDirectories(temporaryDirectory(), 'alloc-id', 'main');
  makeTaskDirectories(directories);
  const answers = new Map();
  const watches = new Set<{ name: string; onAnswer(result): void }>();
  const abort = new AbortController();
  let hook: TaskHook | undefined;
  const allVariables = () => new Map(Object.entries<string>({ ...variables, ...hook?.environment?.() }));
  const context = {
    namespace: 'default',
    task: completed(draft),
    directories,
    files: taskFiles(directories),
    plainRecords: taskFiles(directories),
    clock: systemClock,
    random: systemRandom,
    signal: abort.signal,
    variables: allVariables,
    interpolate: (text) => interpolate(text, allVariables()),
    hostPath: (path) => hostPathOf(context.interpolate(path), directories, false),
    watch(lookup, onAnswer) {
      const watch = { name: nameOf(lookup), onAnswer };
      watches.add(watch);
      if (answers.has(watch.name)) queueMicrotask(() => onAnswer(answers.get(watch.name)));
      return () => watches.delete(watch);
    },
    route: vi.fn(),
    process: () => 'up',
    isRunning: vi.fn(() => true),
    waiting: vi.fn(),
    unfound: vi.fn(),
    event: vi.fn(),
    restart: vi.fn(),
    gate: { join: () => () => {}, admits: () => true, hasTurn: () => false, changed() {} },
    sendSignal: vi.fn(async () => {}),
    exec: vi.fn(),
    fail: vi.fn(),
  };
  onTestFinished(() => hook?.dispose?.());
  return {
    context,
    directories,
    abort,
    watched: () => [...watches].map(({ name }) => name),
    answer(name, result) {
      answers.set(name, result);
      for (const watch of watches) if (watch.name === name) watch.onAnswer(result);
    },
    /** The first time as an agent starts, and after that as it starts again. */
    newHook() {
      hook?.dispose?.();
      hook = undefined;
      hook = factory({ artifact: settings, template: settings, aws, metadataBar, warn: context.event })(context);
      return hook;
    },
  };
}
