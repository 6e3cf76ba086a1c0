import { CAPABILITIES } from '../model/capabilities.ts';
import { type Excerpt, excerptOf } from '../model/excerpt.ts';
import type { PortHolder, Reason, RuleId, ShortageId } from '../model/placement-failure.ts';
import { DEFAULT_VAULT } from '../model/vault.ts';
import { wordCounting, wordOverQuota } from './quotas.ts';
import { counted, listed, nodeNames, UNITS } from './text.ts';

/** The labels are the keys of Nomad's placement metrics, which its clients print. */
const RULE_LABELS: Record<RuleId['code'], (subject: string) => string> = {
  constraint: (constraint) => constraint,
  'distinct-hosts': () => 'distinct_hosts',
  'distinct-property': (attribute) => `distinct_property: ${attribute}`,
  driver: (name) => `missing drivers: ${name}`,
  capability: (name) => `missing agent capability: ${name}`,
  'host-volume': (name) => `missing compatible host volumes: ${name}`,
  'volume-provider': (provider) => `cannot mount ${provider.toUpperCase()} volumes`,
  'volume-zone': (zone) => `not in the volume's zone ${zone}`,
  volume: (id) => `unavailable CSI volume ${id}`,
  'gang-reservation': () => 'room reserved for a gang',
  'host-network': (name) => `missing host network "${name}"`,
  'reserved-port': (port) => `port ${port} is reserved`,
  vault: (cluster) => `missing Vault cluster "${cluster}"`,
  'vault-unreached': (cluster) => `unreachable Vault cluster "${cluster}"`,
};

export const ruleLabel = ({ code, subject }: RuleId): string => RULE_LABELS[code](subject);

export function shortageLabel({ code, subject }: ShortageId): string {
  if (code === 'static-port') return `network: reserved port collision ${subject}`;
  if (code === 'attachments') return 'volume attachments';
  return code === 'dynamic-ports' ? 'network: dynamic port selection failed' : code;
}

/** A capability in the words that finish "too old to…". */
export const wordCapability = (name: string): string => new Map(Object.entries(CAPABILITIES)).get(name) ?? name;

function wordHolder(holder: PortHolder): string {
  if (holder.code === 'unknown') return 'another allocation';
  if (holder.code === 'other-namespace') return 'a job in another namespace';
  return `allocation ${holder.allocId} of job "${holder.jobId}"${holder.stopping ? ', which is stopping' : ''}`;
}

/** "not set" sorts after every quoted value, so it is shown only if they leave room. */
function wordValues({ first, more }: Excerpt, unset: boolean): string {
  const shown = excerptOf([...first.map((value) => `"${value}"`), ...(unset ? ['not set'] : [])]);
  return listed({ ...shown, more: shown.more + more });
}

const wordVault = (cluster: string): string => (cluster === DEFAULT_VAULT ? 'Vault' : `the Vault cluster "${cluster}"`);

const wordGang = (jobId: string | undefined): string =>
  jobId === undefined ? 'a gang in another namespace' : `the gang of job "${jobId}"`;

export function wordReason(reason: Reason): string {
  switch (reason.code) {
    case 'no-nodes':
      return 'no node has joined the cluster';
    case 'empty-pool':
      return `no node is in the pool "${reason.pool}"; there are nodes in ${listed(reason.others)}`;
    case 'empty-datacenters':
      return `no node is in the datacenters ${reason.datacenters.join(', ')}; there are nodes in ${listed(reason.others)}`;
    case 'closed':
      return `${nodeNames(reason.nodes)} ${reason.nodes.first.length === 1 ? 'is' : 'are'} ${reason.state}`;
    case 'node-left':
      return 'its node has just left the cluster';
    case 'constraint': {
      const found = reason.found.map(
        ({ attribute, values, unset }) => `, where ${attribute} is ${wordValues(values, unset)}`,
      );
      return `the constraint ${reason.constraint} excludes ${counted(reason.excluded, 'node')}${found.join('')}`;
    }
    case 'distinct-hosts':
      return `distinct_hosts excludes ${counted(reason.excluded, 'node')}, which already run this job`;
    case 'distinct-property': {
      const cause = `where the attribute is not set, or its value already has ${counted(reason.limit, 'allocation')}`;
      return `distinct_property: ${reason.attribute} excludes ${counted(reason.excluded, 'node')}, ${cause}`;
    }
    case 'driver': {
      const causes = listed(reason.causes);
      return `the driver ${reason.driver} is not available on ${nodeNames(reason.nodes)}${causes && ` (${causes})`}`;
    }
    case 'capability':
      return `the agent on ${nodeNames(reason.nodes)} is too old to ${wordCapability(reason.capability)}`;
    case 'host-volume':
      return `there is no ${reason.writable ? 'writable ' : ''}host volume "${reason.volume}" on ${nodeNames(reason.nodes)}`;
    case 'host-network':
      return `there is no host network "${reason.network}" on ${nodeNames(reason.nodes)}`;
    case 'reserved-port':
      return `port ${reason.port} is reserved on ${nodeNames(reason.nodes)}`;
    case 'vault':
      return `${wordVault(reason.cluster)} is not enabled on ${nodeNames(reason.nodes)}`;
    case 'vault-unreached':
      return `${wordVault(reason.cluster)} has never answered ${nodeNames(reason.nodes)}`;
    case 'resource': {
      const { resource, asked, free, nearest } = reason;
      const has = `${Math.max(0, free)} free, ${asked - free} short`;
      return `it needs ${asked} ${UNITS[resource]} of ${resource}; the nearest, node ${nearest}, has ${has}`;
    }
    case 'cores':
      return `too few cores are free on ${nodeNames(reason.nodes)}`;
    case 'dynamic-ports':
      return `too few dynamic ports are free on ${nodeNames(reason.nodes)} (usable: ${listed(reason.usable)})`;
    case 'static-port':
      return `port ${reason.port} on node ${reason.node} is held by ${wordHolder(reason.holder)}`;
    case 'volume-missing':
      return `volume ${reason.volume} does not exist`;
    case 'volume-unready':
      return `volume ${reason.volume} is being ${reason.deleting ? 'deleted' : 'created'}`;
    case 'volume-mode':
      return `volume ${reason.volume} has no capability with the access mode ${reason.asked}, only ${reason.offered.join(', ')}`;
    case 'volume-option':
      return `volume ${reason.volume} cannot be mounted with ${reason.option}`;
    case 'volume-zones':
      return `volumes ${reason.volume} and ${reason.other} are in different zones, so no node can have both`;
    case 'volume-held':
      return `volume ${reason.volume} is held by allocation ${reason.allocId} of job "${reason.jobId}"`;
    case 'volume-provider':
      return `${nodeNames(reason.nodes)} cannot mount ${reason.provider.toUpperCase()} volumes`;
    case 'volume-zone':
      return `its volume is in the zone ${reason.zone}, which excludes ${nodeNames(reason.nodes)}`;
    case 'attachments':
      return `no more EBS volumes can be attached to ${nodeNames(reason.nodes)}`;
    case 'quota':
      return wordOverQuota(reason);
    case 'quota-counting':
      return wordCounting(reason.quota);
    case 'gang':
      return `the gang starts whole or not at all, and there is room for ${reason.fit} of its ${counted(reason.size, 'member')}`;
    case 'gang-reservation':
      return `the room on ${nodeNames(reason.nodes)} is kept for ${wordGang(reason.jobId)}, which is ahead in line`;
    case 'gang-quota':
      return `what is free of quota "${reason.quota}" is kept for ${wordGang(reason.jobId)}, which is ahead in line`;
    case 'verbatim':
      return reason.text;
  }
}

export const wordReasons = (reasons: readonly Reason[]): string => reasons.map(wordReason).join('; ');
