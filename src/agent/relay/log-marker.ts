import { LogStream } from '../../protocol/relay.ts';
import type { Clock } from '../../runtime/clock.ts';
import type { AllocationRunner } from '../allocation/runner.ts';
import { logTarget } from '../host/layout.ts';
import { markLog } from '../host/log-times.ts';

/** This is the precision of `drover job logs --since`, and of the times in CloudWatch Logs. */
const MARK_EVERY_MS = 5000;

/** Marks the growth of each log. It has a loop of its own, since one that calls the control plane stalls in an outage. */
export async function keepMarkingLogs(
  allocations: () => Iterable<AllocationRunner>,
  clock: Clock,
  signal: AbortSignal,
) {
  const sizes = new WeakMap<object, Record<LogStream, number>>();
  const closed = new WeakSet<AllocationRunner>();
  while (!signal.aborted) {
    for (const allocation of allocations()) {
      if (closed.has(allocation)) continue;
      if (allocation.ended) closed.add(allocation);
      for (const task of allocation.tasks) {
        const known = sizes.get(task) ?? { stdout: 0, stderr: 0 };
        const logs = logTarget(task.setup.directories);
        for (const stream of LogStream.options) known[stream] = markLog(logs, stream, known[stream]);
        sizes.set(task, known);
      }
    }
    await clock.sleep(MARK_EVERY_MS, signal);
  }
}
