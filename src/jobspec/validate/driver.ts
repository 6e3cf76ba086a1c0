import type { DriverKind } from '../../model/drivers/driver-kind.ts';
import { DRIVER_KINDS, driversThat, inWords } from '../../model/drivers/list.ts';
import { parseConfig } from '../../model/drivers/weak-types.ts';
import type { JobLocation } from '../../model/job/findings.ts';
import { quote } from '../../model/job/findings.ts';
import { didYouMean } from '../../model/job/suggest.ts';
import type { Task, TaskGroup } from '../../model/job.ts';
import { isInterpolated } from './names.ts';
import { noSuchPort, portLabels } from './networks.ts';

/** Holds a task to what its driver says that it can do. A driver that nobody has draws only a warning. */
export function checkDriver(task: Task, group: TaskGroup, place: JobLocation): void {
  const { Driver, Config } = task;
  const kind = DRIVER_KINDS.get(Driver);
  if (!kind) {
    const advice = didYouMean(Driver, DRIVER_KINDS.keys()) || `; use ${[...DRIVER_KINDS.keys()].join(', ')}`;
    if (Driver)
      place.at('Driver').warn(`no agent has the driver ${quote(Driver)}, so the group will stay blocked${advice}`);
    return;
  }
  if (!kind.mountsVolumes && task.VolumeMounts.length > 0) {
    const others = inWords(
      driversThat(({ mountsVolumes }) => mountsVolumes),
      'or',
    );
    place.at('VolumeMounts').problem(`${Driver} cannot mount volumes; use the host's path, or the ${others} driver`);
  }
  checkConfig(kind, Config, place.at('Config'));
  if (kind.portsKey) checkPortLabels(Config[kind.portsKey], portLabels(group, task), place.at('Config', kind.portsKey));
}

function checkConfig({ config: schema, warnings = {} }: DriverKind, config: Task['Config'], place: JobLocation): void {
  for (const { path, text, input } of parseConfig(schema, config).problems) {
    // Only the node can judge a value with `${…}` in it, and it does so before each start.
    if (typeof input !== 'string' || !isInterpolated(input)) place.at(...path).problem(text);
  }
  for (const [key, warning] of Object.entries(warnings)) if (config[key]) place.at(key).warn(warning);
}

function checkPortLabels(named: unknown, labels: string[], place: JobLocation): void {
  if (!Array.isArray(named)) return;
  const unknown = named.map(String).find((label) => !labels.includes(label) && !isInterpolated(label));
  if (unknown !== undefined) place.problem(noSuchPort(unknown, labels));
}
