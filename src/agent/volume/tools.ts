import { execFile } from 'node:child_process';
import type { VolumeFaultCode } from '../../model/volume-mount.ts';
import { SYSTEM_PATH } from '../shim/command.ts';
import { VolumeError } from './mounter.ts';

export interface Outcome {
  code: number;
  stdout: string;
  stderr: string;
}

const MAX_OUTPUT_BYTES = 16 * 1024 * 1024;

/** Runs a program of the host with no shell. It rejects only if the program did not come to an exit code. */
export function attempt(step: VolumeFaultCode, [tool = '', ...args]: string[], timeout = 0): Promise<Outcome> {
  const options = { env: { PATH: SYSTEM_PATH, LC_ALL: 'C' }, timeout, maxBuffer: MAX_OUTPUT_BYTES };
  return new Promise((resolve, reject) => {
    execFile(tool, args, { ...options, killSignal: 'SIGKILL' }, (error, stdout, stderr) => {
      const code = error ? error.code : 0;
      if (typeof code === 'number') return resolve({ code, stdout, stderr });
      const cause = code === 'ENOENT' ? 'is not installed' : `was ended by ${error?.signal ?? code}`;
      reject(new VolumeError(step, `${tool} ${error?.killed ? `took more than ${timeout / 1000} s` : cause}`));
    });
  });
}

export const complaint = (tool: string | undefined, { code, stdout, stderr }: Outcome): string =>
  (stderr.trim() || stdout.trim()).replace(/\s+/g, ' ') || `${tool} exited with code ${code}`;

export async function run(step: VolumeFaultCode, command: string[], timeoutMs?: number): Promise<void> {
  const outcome = await attempt(step, command, timeoutMs);
  if (outcome.code !== 0) throw new VolumeError(step, complaint(command[0], outcome));
}
