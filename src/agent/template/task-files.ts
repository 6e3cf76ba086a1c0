import { MAX_TEXT_LENGTH } from '../../template/budget.ts';
import { PermanentError } from '../drivers/driver.ts';
import type { TaskContext } from '../task/hook.ts';

/** Reads a file of the allocation, by a path as the job writes it. Null if there is none. */
export async function readTaskFile(context: TaskContext, path: string): Promise<Buffer | null> {
  const content = await context.files.read(context.hostPath(path), MAX_TEXT_LENGTH);
  if (content === 'not a file') throw new PermanentError(`"${path}" is not a file`);
  if (content === 'too large') throw new PermanentError(`"${path}" is larger than ${MAX_TEXT_LENGTH} bytes`);
  return content === 'missing' ? null : content;
}
