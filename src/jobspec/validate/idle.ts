import { driversThat, inWords } from '../../model/drivers/list.ts';
import { isBridged } from '../../model/drivers/of-group.ts';
import type { JobLocation } from '../../model/job/findings.ts';
import { update } from '../../model/job/schema/policies.ts';
import type { Check, Job, Network, Port, Service, Task, TaskGroup, Template } from '../../model/job.ts';
import { isZero } from '../prepare/decode.ts';

const PORT_MAPPERS = driversThat(({ portsKey }) => portsKey);

/** Settings that are valid, and that nothing would act on where they stand. */
export function warnOfIdleSettings(job: Job, place: JobLocation): void {
  if (job.AllAtOnce) place.at('AllAtOnce').warn('has no effect: what fits is placed, and the rest waits');
  warnOfPreferences(job, job, place);
  place.each(job, 'TaskGroups', (group, at) => warnOfGroup(group, job, at));
}

function warnIfSet<B>(block: B, fields: (keyof B & string)[], where: string, place: JobLocation): void {
  for (const field of fields) if (!isZero(block[field])) place.at(field).warn(`has no effect ${where}`);
}

/** Warns of affinities and spreads that have no effect. In a system job they are refused, as in Nomad. */
function warnOfPreferences(owner: { Affinities: unknown[]; Spreads?: unknown[] }, job: Job, place: JobLocation): void {
  if (job.Type === 'sysbatch') warnIfSet(owner, ['Affinities', 'Spreads'], 'in a job that runs on every node', place);
}

function warnOfGroup(group: TaskGroup, job: Job, place: JobLocation): void {
  if (group.Update && group.Update.Stagger !== update.fields.Stagger.fallback) {
    place.at('Update', 'Stagger').warn('has no effect: min_healthy_time sets the pace of an update');
  }
  const uses = (drivers: string[]) => group.Tasks.some(({ Driver }) => drivers.includes(Driver));
  const withoutDns = driversThat(({ setsDns, borrowsBridge }) => !setsDns && !(borrowsBridge && isBridged(group)));
  if (uses(withoutDns)) {
    const where = `on ${inWords(withoutDns, 'and')} tasks`;
    place.each(group, 'Networks', (network, at) => warnIfSet(network, ['DNS'], where, at));
  }
  if (!uses(PORT_MAPPERS)) place.each(group, 'Networks', warnOfMappings);
  warnOfPreferences(group, job, place);
  warnOfServices(group, place);
  place.each(group, 'Tasks', (task, at) => warnOfTask(task, job, at));
}

function warnOfMappings(network: Network, place: JobLocation): void {
  const visit = ({ To, Value }: Port, at: JobLocation) => {
    if (To > 0 && To !== Value)
      at.at('To').warn(`only ${PORT_MAPPERS.join(' or ')} or a bridge maps a port; listen on NOMAD_HOST_PORT_<label>`);
  };
  if (network.Mode !== 'host') return;
  place.each(network, 'ReservedPorts', visit);
  place.each(network, 'DynamicPorts', visit);
}

function warnOfTask(task: Task, job: Job, place: JobLocation): void {
  if (!job.ParameterizedJob) warnIfSet(task, ['DispatchPayload'], 'without a parameterized block', place);
  if (task.Lifecycle?.Hook === 'poststop') {
    warnIfSet(task.Lifecycle, ['Sidecar'], 'on a poststop task', place.at('Lifecycle'));
  }
  place.at('Resources').each(task.Resources, 'Networks', (network, at) => {
    const written = { ...network, Mode: network.Mode !== 'host' };
    warnIfSet(written, ['Mode', 'Hostname', 'DNS'], "here; set it in the group's network", at);
  });
  warnOfPreferences(task, job, place);
  warnOfServices(task, place);
  place.each(task, 'Templates', warnOfTemplate);
}

function warnOfTemplate(template: Template, place: JobLocation): void {
  if (/^0*[1-7][0-7]{3}$/.test(template.Perms)) place.at('Perms').warn('set-ID and sticky bits are dropped');
  if (template.ChangeMode !== 'signal') warnIfSet(template, ['ChangeSignal'], 'unless change_mode is "signal"', place);
  if (template.ChangeMode !== 'script') warnIfSet(template, ['ChangeScript'], 'unless change_mode is "script"', place);
}

function warnOfServices(owner: { Services: Service[] }, place: JobLocation): void {
  place.each(owner, 'Services', (service, at) => {
    warnOfAddressMode(service, at);
    at.each(service, 'Checks', warnOfCheck);
  });
}

function warnOfAddressMode({ AddressMode }: Service | Check, place: JobLocation): void {
  if (AddressMode === 'alloc_ipv6') place.at('AddressMode').warn('a bridge has no IPv6, so this is read as "alloc"');
}

function warnOfCheck(check: Check, place: JobLocation): void {
  warnOfAddressMode(check, place);
  const where = `in a ${check.Type} check`;
  if (check.Type !== 'script') warnIfSet(check, ['Command', 'Args'], where, place);
  if (check.Type !== 'http') {
    warnIfSet(check, ['Path', 'Method', 'Header', 'Body', 'TLSServerName', 'TLSSkipVerify'], where, place);
  }
}
