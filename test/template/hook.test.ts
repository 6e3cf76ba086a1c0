import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { PermanentError } from '../../src/agent/drivers/driver.ts';
import { renderInPlace } from '../../src/agent/rendering/in-place.ts';
import { templateHookWith } from '../../src/agent/template/hook.ts';
import { temporaryDirectory } from '../agent/driver-contract.ts';
import { variable } from './rendering.ts';
import { taskBench } from './task-context.ts';

const SOON = { timeout: 20_000, interval: 5 };
const VALUE = '{{with nomadVar "app"}}{{.v}}{{end}}';

function bench(templates, options?, task = {}) {
  const Templates = templates.map((each) => ({ DestPath: 'local/out', EmbeddedTmpl: VALUE, Splay: 0, ...each }));
  const made = taskBench(templateHookWith(renderInPlace), { Templates, ...task }, options);
  const read = (path = 'local/out') => readFileSync(join(made.directories.task, path), 'utf8');
  const set = (v, more = {}) => made.answer('variable app', variable('app', v === null ? null : { v, ...more }));
  return {
    ...made,
    read,
    set,
    holds: (text, path?) => vi.waitFor(() => expect(read(path)).toBe(text), SOON),
    called: (name, ...args) => vi.waitFor(() => expect(made.context[name]).toHaveBeenCalledWith(...args), SOON),
    async started() {
      set('one');
      const hook = made.newHook();
      await hook.prestart();
      return hook;
    },
  };
}

describe('the first rendering', () => {
  it('writes the file with its mode and delimiters', async () => {
    const template = {
      DestPath: '${DIR}/a/b',
      EmbeddedTmpl: '{{x}} <<env "DIR">>',
      LeftDelim: '<<',
      RightDelim: '>>',
      Perms: '4750',
    };
    const { started, read, directories } = bench([template], { variables: { DIR: 'secrets' } });
    await started();
    expect(read('secrets/a/b')).toBe('{{x}} secrets');
    expect(statSync(join(directories.secrets, 'a/b')).mode & 0o7777).toBe(0o750);
  });

  it('holds the task, saying why, until what it reads exists', async () => {
    const { newHook, set, answer, called, read, context } = bench([{}]);
    const starting = newHook().prestart();
    answer('variable app', { kind: 'denied', reason: 'no policy' });
    await called('waiting', 'Template local/out waits for access to variable app: no policy', { code: 'denied' });
    set(null);
    await called('waiting', 'Template local/out waits for variable app, which does not exist', {
      code: 'missing-variable',
      path: 'app',
    });
    set('late');
    await starting;
    expect(read()).toBe('late');
    expect(context.waiting).toHaveBeenLastCalledWith(undefined);
    expect(context.restart).not.toHaveBeenCalled();
  });

  it('gives way when the task is stopped', async () => {
    const { newHook, called, abort, watched } = bench([{}]);
    const starting = newHook().prestart();
    await called('waiting', 'Template local/out waits for variable app', { code: 'other' });
    abort.abort();
    await expect(starting).rejects.toThrow('aborted');
    expect(watched()).toEqual([]);
  });

  it('follows one answer to the next question, and drops what it no longer reads', async () => {
    const { started, answer, set, holds, watched } = bench([
      { EmbeddedTmpl: '{{with nomadVar (nomadVar "app").v}}{{.v}}{{end}}' },
    ]);
    for (const name of ['one', 'two']) answer(`variable ${name}`, variable(name, { v: `in ${name}` }));
    await started();
    set('two');
    await holds('in two');
    expect(watched()).toEqual(['variable app', 'variable two']);
  });

  it('reads a source, and the file of an earlier template', async () => {
    const { started, directories, read } = bench([
      {},
      { EmbeddedTmpl: '', SourcePath: 'local/in', DestPath: 'local/second' },
    ]);
    writeFileSync(join(directories.local, 'in'), '<{{file "local/out"}}>');
    await started();
    expect(read('local/second')).toBe('<one>');
  });

  it.each([
    [
      { EmbeddedTmpl: '{{with nomadVar "app"}}{{.w}}{{end}}', ErrMissingKey: true },
      'local/out failed: line 1: the map has no key "w"',
    ],
    [{ EmbeddedTmpl: '', SourcePath: 'local/absent' }, 'its source "local/absent" does not exist'],
    [{ EmbeddedTmpl: 'no pair', Envvars: true }, 'line 1 of the output has no "="'],
    [{ EmbeddedTmpl: '{{timestamp}}' }, 'function_denylist'],
  ])('fails the task for good on %j', async (template, reason) => {
    const error = await bench([template], { settings: { function_denylist: ['timestamp'] } })
      .started()
      .catch((caught) => caught);
    expect(error).toBeInstanceOf(PermanentError);
    expect(error.message).toContain(reason);
  });
});

describe("nothing outside the allocation's directory", () => {
  function withLink(template) {
    const outside = temporaryDirectory();
    const made = bench([template], { variables: { UP: `../../../../..${outside}` } });
    writeFileSync(join(outside, 'secret'), 'secret');
    symlinkSync(outside, join(made.directories.local, 'link'));
    return { ...made, outside };
  }

  it.each([
    { DestPath: 'local/link/new' },
    { DestPath: '${UP}/new' },
    { EmbeddedTmpl: '', SourcePath: 'local/link/secret' },
  ])('is touched by %j', async (template) => {
    const { started, outside } = withLink(template);
    await expect(started()).rejects.toThrow("outside the allocation's directory");
    expect(readdirSync(outside)).toEqual(['secret']);
  });

  it('is read by the file function', async () => {
    const { started, called } = withLink({ EmbeddedTmpl: '{{file "local/link/secret"}}' });
    started().catch(() => undefined);
    await called('waiting', expect.stringContaining("outside the allocation's directory"), { code: 'denied' });
  });
});

describe('a change', () => {
  it('restarts the task once, with its new environment, however many templates it touches', async () => {
    const env = { DestPath: 'local/env', EmbeddedTmpl: `V=${VALUE}\nPATH={{env "PATH"}}:/opt`, Envvars: true };
    const { started, set, called, context } = bench([{}, env, { DestPath: 'local/s', ChangeMode: 'signal' }], {
      variables: { PATH: '/bin' },
    });
    const hook = await started();
    set('two');
    await called('restart', 'Template local/out re-rendered', { staysListed: false });
    await hook.prestart();
    expect(hook.environment()).toEqual({ V: 'two', PATH: '/bin:/opt' });
    expect([context.restart.mock.calls.length, context.sendSignal.mock.calls.length]).toEqual([1, 0]);
  });

  it('does nothing to the task when the output is the same, the mode is noop, or the template is rendered once', async () => {
    const same = { DestPath: 'local/same', EmbeddedTmpl: '{{len (nomadVar "app")}}' };
    const witness = { DestPath: 'local/w', ChangeMode: 'signal', ChangeSignal: 'SIGUSR1' };
    const { started, set, called, read, context } = bench([
      { ChangeMode: 'noop' },
      same,
      { DestPath: 'local/once', Once: true },
      witness,
    ]);
    await started();
    set('two');
    await called('sendSignal', 'SIGUSR1', 'Template local/w re-rendered');
    expect([read(), read('local/once')]).toEqual(['two', 'one']);
    expect(context.restart).not.toHaveBeenCalled();
  });

  it.each([
    [0, true, 'event', ['Template', 'Ran change_script /reload']],
    [3, false, 'event', ['Template', 'change_script /reload exited with 3: oops']],
    [3, true, 'fail', ['change_script /reload exited with 3: oops']],
  ])('runs a script that exits with %i, with fail_on_error %s', async (code, FailOnError, effect, args) => {
    const ChangeScript = { Command: '/reload', Args: ['${A}'], FailOnError };
    const { started, set, called, context } = bench([{ ChangeMode: 'script', ChangeScript }], {
      variables: { A: 'a' },
    });
    context.exec.mockResolvedValue({ code, output: 'oops\n', timedOut: false });
    await started();
    set('two');
    await called(effect, ...args);
    expect(context.exec).toHaveBeenCalledWith(['/reload', 'a'], 5000);
  });

  it('that comes while the task is starting is announced once it runs', async () => {
    const { started, set, called, context } = bench([{}]);
    await started();
    context.isRunning.mockReturnValueOnce(false);
    set('two');
    await called('restart', expect.any(String), { staysListed: false });
    expect(context.isRunning).toHaveBeenCalledTimes(2);
  });

  it('is held back by wait, within the bounds of the node', async () => {
    const hour = 3600e9;
    const held = bench([{ Wait: { Min: hour, Max: hour } }, { DestPath: 'local/w' }]);
    const bounded = bench([{ Wait: { Min: hour, Max: hour } }], { settings: { wait_bounds: [{ max: '20ms' }] } });
    for (const { started, set } of [held, bounded]) {
      await started();
      set('two');
    }
    await held.holds('two', 'local/w');
    await bounded.holds('two');
    expect(held.read()).toBe('one');
  });

  it('that cannot be rendered leaves the task and its file as they were', async () => {
    const { started, set, called, read, holds, context } = bench([
      { EmbeddedTmpl: '{{with nomadVar "app"}}{{index .v.Value 2}}{{end}}' },
    ]);
    await started();
    set('');
    await called('event', 'Template', expect.stringContaining('the task keeps the last rendering'));
    set(null);
    await called('event', 'Template', expect.stringContaining('does not exist'));
    expect([read(), context.fail.mock.calls, context.restart.mock.calls]).toEqual(['101', [], []]);
    set('two');
    await holds('111');
  });

  it('that cannot be written is reported, and kills nothing', async () => {
    const { started, set, called, directories, context } = bench([{}]);
    await started();
    rmSync(join(directories.local, 'out'));
    mkdirSync(join(directories.local, 'out'));
    set('two');
    await called('event', 'Template', expect.stringContaining('EISDIR'));
    expect(context.fail).not.toHaveBeenCalled();
  });
});

describe('after the agent restarts', () => {
  const witness = { DestPath: 'local/w', EmbeddedTmpl: '{{with nomadVar "other"}}{{.v}}{{end}}', ChangeMode: 'signal' };

  it('the task is left alone if its inputs are as they were, even with the time in its file', async () => {
    const { started, newHook, answer, called, context } = bench([
      { EmbeddedTmpl: `V=${VALUE}\nT={{timestamp "05.000"}}`, Envvars: true },
      witness,
    ]);
    answer('variable other', variable('other', { v: '1' }));
    const before = (await started()).environment();
    const hook = newHook();
    await hook.resume();
    answer('variable other', variable('other', { v: '2' }));
    await called('sendSignal', 'SIGHUP', expect.any(String));
    expect(hook.environment()).toEqual(before);
    expect(context.restart).not.toHaveBeenCalled();
  });

  it('a change that it missed is acted on', async () => {
    const { started, newHook, set, called } = bench([{}]);
    await started();
    const hook = newHook();
    set('two');
    await hook.resume();
    await called('restart', expect.any(String), { staysListed: false });
  });

  it('a change that it had written and not announced is announced', async () => {
    const { started, newHook, set, called, context } = bench([{}]);
    await started();
    context.isRunning.mockReturnValue(false);
    set('two');
    await called('isRunning');
    const hook = newHook();
    context.isRunning.mockReturnValue(true);
    await hook.resume();
    await called('restart', expect.any(String), { staysListed: false });
  });

  it('a corrupt record restarts nothing', async () => {
    const { started, newHook, directories, context } = bench([{ EmbeddedTmpl: `V=${VALUE}`, Envvars: true }]);
    await started();
    writeFileSync(join(directories.state, 'templates.json'), '{"vers');
    const hook = newHook();
    await hook.resume();
    await expect.poll(() => hook.environment(), SOON).toEqual({ V: 'one' });
    expect(context.restart).not.toHaveBeenCalled();
  });
});

it.each([
  [false, 'edited'],
  [true, 'one'],
])('with render_templates %s, a restarted task finds its file %j', async (RenderTemplates, content) => {
  const { started, directories, read } = bench([{}], {}, { RestartPolicy: { RenderTemplates } });
  const hook = await started();
  writeFileSync(join(directories.local, 'out'), 'edited');
  await hook.prestart();
  expect(read()).toBe(content);
});

it("a task's templates read only so many files", async () => {
  const reading = (index) => ({
    DestPath: `local/out${index}`,
    EmbeddedTmpl: `{{range 70}}{{file (print "local/${index}-" .)}}{{end}}`,
  });
  const { newHook, called } = bench([0, 1, 2].map(reading));
  newHook()
    .prestart()
    .catch(() => {});
  await called('waiting', expect.stringContaining('at most 200 files'), expect.anything());
});
