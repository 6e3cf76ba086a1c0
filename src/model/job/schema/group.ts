import { AFTER_KEY } from '../../dependencies.ts';
import {
  block,
  blockMap,
  blocks,
  choice,
  duration,
  flag,
  fromMeta,
  integer,
  nullable,
  optionalBlock,
  refused,
  required,
  shape,
  text,
  textMap,
  texts,
  warned,
  withCapability,
} from '../field.ts';
import { JOB_LIMITS } from '../limits.ts';
import { consul, NO_CONSUL } from './integrations.ts';
import { network } from './network.ts';
import { affinity, constraint, spread } from './placement.ts';
import { disconnect, migrate, reschedule, restart, update } from './policies.ts';
import { service } from './service.ts';
import { scaling, task } from './task.ts';

export const volume = shape(
  {
    Name: text(null),
    Type: withCapability('volumes', choice('type', ['host', 'csi'])),
    Source: required(text('source')),
    ReadOnly: flag('read_only'),
    /** The allocation at index N mounts the volume `SOURCE[N]`. */
    PerAlloc: flag('per_alloc'),
    AccessMode: text('access_mode'),
    AttachmentMode: text('attachment_mode'),
    MountOptions: optionalBlock('mount_options', shape({ FSType: text('fs_type'), MountFlags: texts('mount_flags') })),
  },
  {
    label: 'Name',
    extras: {
      Sticky: refused(flag('sticky'), 'sticky volumes are not supported; define the host volume on one node only'),
    },
  },
);

export const ephemeralDisk = shape({
  SizeMB: integer('size', 300, { min: 10 }),
  Sticky: flag('sticky'),
  Migrate: flag('migrate'),
});

const renamed = (old: string, now: string) => `${old} is an old spelling; write disconnect { ${now} }`;

export const group = shape(
  {
    Name: required(text(null)),
    Count: integer('count', 1, { max: JOB_LIMITS.count }),
    Meta: textMap('meta'),
    Constraints: blocks('constraint', constraint),
    Affinities: blocks('affinity', affinity),
    Spreads: blocks('spread', spread),
    Networks: blocks('network', network),
    Volumes: blockMap('volume', volume),
    EphemeralDisk: block('ephemeral_disk', ephemeralDisk),
    RestartPolicy: block('restart', restart),
    /** System and sysbatch jobs have no reschedule policy. */
    ReschedulePolicy: optionalBlock('reschedule', reschedule),
    /** Batch and sysbatch jobs have no update strategy. */
    Update: optionalBlock('update', update),
    /** Only service jobs have a migrate strategy. */
    Migrate: optionalBlock('migrate', migrate),
    /** Whether a drained allocation may run beside its replacement. Null leaves that to the count and the canaries. */
    Overlap: fromMeta('drover_overlap', nullable(flag(null))),
    /** The groups that must have succeeded before this one starts. */
    After: fromMeta(AFTER_KEY, texts(null)),
    /** Whether the group's allocations all start or none does, and are replaced together. */
    Gang: withCapability('gangs', fromMeta('drover_gang', flag(null))),
    Disconnect: optionalBlock('disconnect', disconnect),
    ShutdownDelay: nullable(duration('shutdown_delay')),
    MaxRunDuration: nullable(duration('max_run_duration', 0, { min: 1 })),
    Scaling: optionalBlock('scaling', scaling),
    Services: blocks('service', service),
    Tasks: blocks('task', task),
  },
  {
    label: 'Name',
    extras: {
      MaxClientDisconnect: warned(duration('max_client_disconnect'), renamed('max_client_disconnect', 'lost_after')),
      StopAfterClientDisconnect: warned(
        duration('stop_after_client_disconnect'),
        renamed('stop_after_client_disconnect', 'stop_on_client_after'),
      ),
      PreventRescheduleOnLost: warned(
        flag('prevent_reschedule_on_lost'),
        renamed('prevent_reschedule_on_lost', 'replace = false'),
      ),
      Consul: warned(block('consul', consul), NO_CONSUL),
    },
  },
);
