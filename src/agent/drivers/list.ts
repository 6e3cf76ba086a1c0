import { docker } from './docker/docker.ts';
import type { DriverFactory } from './driver.ts';
import { exec } from './exec/exec.ts';
import { java } from './java.ts';
import { rawExec } from './raw-exec.ts';

export const DRIVERS: ReadonlyMap<string, DriverFactory> = new Map([
  ['docker', docker],
  ['exec', exec],
  ['java', java],
  ['raw_exec', rawExec],
]);
