import { existsSync, realpathSync } from 'node:fs';
import { dirname } from 'node:path';
import { JavaConfig } from '../../model/drivers/java.ts';
import { readConfig } from '../../model/drivers/weak-types.ts';
import { SYSTEM_PATH } from '../shim/command.ts';
import { readText } from '../shim/processes.ts';
import { type DriverFactory, PermanentError, type RunSpec } from './driver.ts';
import { sandboxDriver } from './exec/exec.ts';

function findJava(): string | undefined {
  const directory = SYSTEM_PATH.split(':').find((each) => existsSync(`${each}/java`));
  return directory && realpathSync(`${directory}/java`);
}

/** Reads the installation's `release` file, since starting a JVM to ask would double the agent's own start. */
function attributesOf(program: string): Record<string, string> {
  const home = dirname(dirname(program));
  // Java 8 keeps the program in `jre/bin`.
  const release = readText(`${home}/release`) || readText(`${dirname(home)}/release`);
  const version = /^JAVA_VERSION="(.+)"/m.exec(release)?.[1];
  return version ? { 'driver.java.version': version } : {};
}

function execConfigOf({ config, resources }: RunSpec, command: string) {
  const written = readConfig('java config', JavaConfig, config, PermanentError);
  const { jar_path = '', class: main, class_path, jvm_options, args, ...rest } = written;
  const classPath = [jar_path, class_path].filter(Boolean).join(':');
  const program = main ? [...(classPath ? ['-cp', classPath] : []), main] : ['-jar', jar_path];
  // The sandbox hides the cgroup, so the JVM would size its heap by the whole host's memory.
  const memory = `-XX:MaxRAM=${resources.memoryMax ?? resources.memory}m`;
  return { ...rest, command, args: [memory, ...jvm_options, ...program, ...args] };
}

export const java: DriverFactory = (context) => {
  const sandbox = sandboxDriver('java', context);
  return {
    ...sandbox,

    async fingerprint() {
      const program = findJava();
      if (!program) return undefined;
      if (!program.startsWith('/usr/'))
        return { healthy: false, description: `tasks cannot see ${program}; install Java under /usr`, attributes: {} };
      const found = await sandbox.fingerprint();
      return found && { ...found, attributes: attributesOf(program) };
    },

    async start(spec, progress) {
      const program = findJava();
      if (!program) throw new PermanentError('this host no longer has Java');
      return sandbox.start({ ...spec, config: execConfigOf(spec, program) }, progress);
    },
  };
};
