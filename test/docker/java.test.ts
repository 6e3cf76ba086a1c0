import { execFileSync } from 'node:child_process';
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { java } from '../../src/agent/drivers/java.ts';
import { driverBench } from '../agent/driver-contract.ts';
import { makeScratch } from '../support/scratch.ts';

const SOURCE = `public class Hello {
  public static void main(String[] args) {
    long heap = Runtime.getRuntime().maxMemory() >> 20;
    System.out.println(System.getProperty("user.name") + " " + System.getProperty("a") + " " + String.join("|", args) + " " + (heap <= 128));
  }
}`;

const built = makeScratch();
afterAll(built.remove);
beforeAll(() => {
  writeFileSync(join(built.directory, 'Hello.java'), SOURCE);
  execFileSync('javac', ['Hello.java'], { cwd: built.directory });
  execFileSync('jar', ['cfe', 'hello.jar', 'Hello', 'Hello.class'], { cwd: built.directory });
});

const bench = () => driverBench({ factory: java, plugin: {}, config: () => ({}) });

it("tells the host's version of Java", async () => {
  const [version] = /\d+(\.\d+)*/.exec(execFileSync('java', ['--version'], { encoding: 'utf8' }));
  expect(await bench().driver.fingerprint()).toMatchObject({
    healthy: true,
    attributes: { 'driver.java.version': version },
  });
});

it.each([
  { jar_path: 'local/hello.jar' },
  { jar_path: 'local/hello.jar', class: 'Hello' },
  { class_path: '/local', class: 'Hello' },
])("runs %j as nobody, with a heap that fits the task's memory", async (program) => {
  const { start, directories, output } = bench();
  for (const name of ['hello.jar', 'Hello.class']) cpSync(join(built.directory, name), join(directories.local, name));
  const { run } = await start('', { config: { ...program, jvm_options: ['-Da=b c'], args: ['-x', '$HOME y'] } });
  expect(await run.exited, await output('stderr')).toMatchObject({ code: 0 });
  expect(await output()).toBe('nobody b c -x|$HOME y true\n');
});

it.each([
  [{}, /jar_path.*is required, unless class is given/s],
  [{ jar_path: 'a.jar', class_path: 'lib' }, /class_path.*needs class/s],
])('refuses %j', (config, reason) => expect(bench().start('', { config })).rejects.toThrow(reason));
