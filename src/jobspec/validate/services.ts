import { SECOND } from '../../model/job/duration.ts';
import { type JobLocation, quote } from '../../model/job/findings.ts';
import { JOB_LIMITS } from '../../model/job/limits.ts';
import type { Check, Job, Service, Task, TaskGroup } from '../../model/job.ts';
import { MAX_OFFERS, OFFER_KEY, offersIn } from '../../model/offers.ts';
import { isInterpolated, uniqueNames } from './names.ts';
import { noSuchPort, portLabels } from './networks.ts';

/** Where a service is declared. */
interface Setting {
  group: TaskGroup;
  task: Task | undefined;
  labels: string[];
}

const DNS_LABEL = /^[a-z\d](?:[a-z\d-]{0,61}[a-z\d])?$/i;

export function validateServices(group: TaskGroup, place: JobLocation): void {
  const visit = (task: Task | undefined, at: JobLocation) => {
    const setting = { group, task, labels: portLabels(group, task) };
    const unique = uniqueNames('service with the name and port');
    at.each(task ?? group, 'Services', (service, serviceAt) => {
      unique(`${service.Name}:${service.PortLabel}`, serviceAt);
      checkService(service, setting, serviceAt);
    });
  };
  visit(undefined, place);
  place.each(group, 'Tasks', visit);
  checkNumbers(
    [group, ...group.Tasks].flatMap((owner) => owner.Services),
    place.at('Services'),
  );
}

function checkNumbers(services: Service[], place: JobLocation): void {
  const { serviceNamesPerGroup, servicesPerGroup } = JOB_LIMITS;
  const numbers = [
    ['service names', new Set(services.map(({ Name }) => Name)).size, serviceNamesPerGroup],
    ['services', services.length, servicesPerGroup],
    ['checks', services.reduce((sum, { Checks }) => sum + Checks.length, 0), servicesPerGroup],
  ] as const;
  for (const [what, number, limit] of numbers) {
    if (number > limit) place.problem(`a group may have at most ${limit} ${what}`);
  }
}

/** Warns once for the job, at its first service that names Consul. */
export function warnOfConsul(job: Job, place: JobLocation): void {
  let first: JobLocation | undefined;
  const visit = (owner: { Services: Service[] }, at: JobLocation) =>
    at.each(owner, 'Services', (service, serviceAt) => {
      if (service.Provider === 'consul') first ??= serviceAt;
    });
  place.each(job, 'TaskGroups', (group, at) => {
    visit(group, at);
    at.each(group, 'Tasks', visit);
  });
  first?.warn(`services go into Drover's own catalogue, not into Consul; set provider = "nomad" on each to agree`);
}

function checkService(service: Service, setting: Setting, place: JobLocation): void {
  if (!DNS_LABEL.test(service.Name.replace(/\$\{[^${}]+\}/g, 'x'))) {
    place.at('Name').problem(`${quote(service.Name)} must be 1 to 63 letters, digits and inner dashes`);
  }
  if (service.Address && service.AddressMode !== 'auto')
    place.at('AddressMode').problem('must be "auto" with an address');
  checkPort(service.PortLabel, service.Address ? 'own' : service.AddressMode, setting, place);
  checkTaskName(service.TaskName, setting, place);
  checkOffers(offersIn(service.OfferTo), place.at('Meta', OFFER_KEY));
  place.each(service, 'Checks', (check, at) => checkCheck(check, service, setting, at));
}

function checkOffers(offers: string[], place: JobLocation): void {
  const wrong = offers.find((pattern) => !/^[a-zA-Z0-9*-]{1,128}$/.test(pattern));
  if (wrong !== undefined) place.problem(`${quote(wrong)} is no namespace; list names, in which * matches any text`);
  if (offers.length > MAX_OFFERS) place.problem(`lists over ${MAX_OFFERS} namespaces; use a pattern, such as "team-*"`);
}

function checkTaskName(name: string, { group }: Setting, place: JobLocation): void {
  if (name === '' || group.Tasks.some((task) => task.Name === name)) return;
  place.at('TaskName').problem(`the group has no task ${quote(name)}`);
}

/** A number will do in place of a label, unless the address is the host's. */
function checkPort(label: string, mode: string, { task, labels }: Setting, place: JobLocation): void {
  if (mode === 'driver' && !task) place.at('AddressMode').problem('"driver" works only in a service of a task');
  if (label === '' || labels.includes(label) || isInterpolated(label)) return;
  const at = place.at('PortLabel');
  if (!/^\d+$/.test(label)) at.problem(noSuchPort(label, labels));
  else if (Number(label) > 65535) at.problem('must be at most 65535');
  else if (task && ['', 'auto', 'host'].includes(mode)) at.problem('a port number needs address_mode = "driver"');
}

function checkCheck(check: Check, service: Service, setting: Setting, place: JobLocation): void {
  for (const field of ['Interval', 'Timeout'] as const) {
    if (check[field] < SECOND) place.at(field).problem(check[field] ? 'must be at least 1s' : 'is required');
  }
  if (check.TaskName !== service.TaskName) checkTaskName(check.TaskName, setting, place);
  if (check.CheckRestart?.Limit && check.OnUpdate === 'ignore') {
    place.at('OnUpdate').problem('cannot be "ignore" with a check_restart block');
  }
  if (check.Type === 'script') {
    if (!check.Command) place.at('Command').problem('is required in a script check');
    if (!check.TaskName) place.at('TaskName').problem("is required in a script check of a group's service");
    return;
  }
  if (check.Type === 'http' && (check.Path === '' || /^[a-z][a-z\d+.-]*:\/\//i.test(check.Path))) {
    place.at('Path').problem('an http check needs a path, such as "/health", with no scheme or host');
  }
  const label = check.PortLabel || service.PortLabel;
  if (!label) place.at('PortLabel').problem('is required, since the service has no port');
  // A check takes its service's port, but not its address mode.
  else if (check.PortLabel || (service.AddressMode === 'driver' && /^\d+$/.test(label))) {
    checkPort(label, service.Address ? 'own' : check.AddressMode, setting, place);
  }
}
