import { MAX_TASK_EVENTS, type Report, type TaskReport } from '../../model/report.ts';
import { continued, firstFaultOf } from '../../model/task-events.ts';
import type { Platform } from '../../platform/platform.ts';
import { getDetails } from '../../store/details.ts';

const mayHaveLostIt = ({ events, restarts }: TaskReport): boolean =>
  restarts > 0 && events.length === MAX_TASK_EVENTS && !firstFaultOf(events);

/** An older agent sends only a task's last events, so the first cause of its crash loop is carried over from the table. */
export async function withFirstFaults(platform: Platform, report: Report): Promise<Report> {
  if (!report.tasks.some(mayHaveLostIt)) return report;
  const stored = (await getDetails(platform, report.allocId))?.tasks;
  const carried = (task: TaskReport) => {
    const earlier = stored?.find(({ name }) => name === task.name)?.events ?? [];
    return { ...task, events: continued(firstFaultOf(earlier) ? earlier : continued([], earlier), task.events) };
  };
  return { ...report, tasks: report.tasks.map((task) => (mayHaveLostIt(task) ? carried(task) : task)) };
}
