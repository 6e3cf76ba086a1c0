import type { DriverKind } from '../../model/drivers/driver-kind.ts';
import { driversThat, inWords } from '../../model/drivers/list.ts';
import { type JobLocation, quote } from '../../model/job/findings.ts';
import { JOB_LIMITS } from '../../model/job/limits.ts';
import { didYouMean } from '../../model/job/suggest.ts';
import type { Network, Port, Task, TaskGroup } from '../../model/job.ts';
import { checkName, type Uniqueness, uniqueNames } from './names.ts';

const portsOf = (networks: Network[]) => networks.flatMap((one) => [...one.ReservedPorts, ...one.DynamicPorts]);
const allNetworks = (group: TaskGroup) =>
  [group.Networks, ...group.Tasks.map((task) => task.Resources.Networks)].flat();

/** The port labels that a task may use. Only so many as a group may have, so that each look-up is quick. */
export function portLabels(group: TaskGroup, task?: Task): string[] {
  const networks = task ? [...group.Networks, ...task.Resources.Networks] : allNetworks(group);
  return portsOf(networks)
    .slice(0, 2 * JOB_LIMITS.portsAndCoresPerGroup)
    .map((port) => port.Label);
}

export const noSuchPort = (label: string, labels: string[]): string =>
  `the group's network has no port ${quote(label)}${didYouMean(label, labels)}`;

export function validateNetworks(group: TaskGroup, place: JobLocation): void {
  const cores = group.Tasks.reduce((sum, task) => sum + task.Resources.Cores, 0);
  if (portsOf(allNetworks(group)).length + cores > JOB_LIMITS.portsAndCoresPerGroup) {
    place.at('Networks').problem(`a group may have at most ${JOB_LIMITS.portsAndCoresPerGroup} ports and cores`);
  }
  const uniqueNumber = uniqueNames('static port');
  checkPorts(group, { label: uniqueNames('port named'), number: uniqueNumber }, place);
  const groupLabels = portLabels({ ...group, Tasks: [] });
  place.each(group, 'Tasks', ({ Resources }, at) => {
    if (Resources.Networks.length === 0) return;
    at.at('Resources', 'Networks').warn('a network in resources is the old way; move the network block to the group');
    checkPorts(Resources, { label: uniqueNames('port named', groupLabels), number: uniqueNumber }, at.at('Resources'));
  });
  checkMode(group, place);
}

function checkPorts(
  owner: { Networks: Network[] },
  unique: Record<'label' | 'number', Uniqueness>,
  place: JobLocation,
): void {
  if (owner.Networks.length > 1) place.at('Networks', 1).problem('only one network block is allowed here');
  place.each(owner, 'Networks', (network, networkAt) => {
    const check = ({ Label, Value, HostNetwork, IgnoreCollision }: Port, at: JobLocation) => {
      checkName(Label, at);
      checkName(HostNetwork, at.at('HostNetwork'));
      unique.label(Label, at);
      if (Value && !IgnoreCollision) unique.number(`${HostNetwork}:${Value}`, at.at('Value'));
      if (IgnoreCollision && network.Mode !== 'host')
        at.at('IgnoreCollision').problem('needs a network of mode "host"');
    };
    networkAt.each(network, 'ReservedPorts', check);
    networkAt.each(network, 'DynamicPorts', check);
  });
}

/** Warns of each task whose driver cannot join the group's network, and refuses a network that no task can join. */
function checkMode(group: TaskGroup, place: JobLocation): void {
  const [network] = group.Networks;
  if (!network) return;
  const joins = ({ networkModes }: DriverKind) => networkModes.includes(network.Mode);
  const isOnHost = ({ Driver }: Task) => driversThat((kind) => !joins(kind)).includes(Driver);
  if (network.Mode === 'host') {
    if (network.Hostname) place.at('Networks', 0, 'Hostname').warn('has no effect unless the mode is "bridge"');
  } else if (group.Tasks.length > 0 && group.Tasks.every(isOnHost)) {
    const needed = `a ${inWords(driversThat(joins), 'or')} task`;
    place.at('Networks', 0, 'Mode').problem(`mode ${quote(network.Mode)} needs ${needed}; use mode "host"`);
  } else {
    place.each(group, 'Tasks', (task, at) => {
      if (isOnHost(task))
        at.at('Driver').warn("this task runs on the host's network, since its driver cannot join the group's");
    });
  }
}
