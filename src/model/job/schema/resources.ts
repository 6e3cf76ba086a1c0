import {
  blocks,
  choice,
  flag,
  integer,
  nullable,
  optionalBlock,
  refused,
  required,
  shape,
  text,
  texts,
  warned,
} from '../field.ts';
import { network } from './network.ts';
import { affinity, constraint } from './placement.ts';

const device = shape(
  {
    Name: text(null),
    Count: integer('count'),
    Constraints: blocks('constraint', constraint),
    Affinities: blocks('affinity', affinity),
  },
  { label: 'Name' },
);

const numa = shape({ Affinity: text('affinity', 'none'), Devices: texts('devices') });

export const resources = shape(
  {
    /** CPU is in MHz, and 0 when the task asks for `Cores`. */
    CPU: integer('cpu', 100),
    Cores: integer('cores'),
    MemoryMB: integer('memory', 300, { min: 10 }),
    /** The memory limit: 0 for the same as `MemoryMB`, -1 for no limit. */
    MemoryMaxMB: integer('memory_max', 0, { min: -1 }),
    /** The old place for ports. */
    Networks: blocks('network', network),
  },
  {
    extras: {
      DiskMB: warned(integer('disk'), "a task's disk reserves nothing; set ephemeral_disk { size } in its group"),
      IOPS: warned(integer('iops'), 'iops is an old setting that reserves nothing; remove it'),
      SecretsMB: warned(integer('secrets'), 'the secrets directory has no size of its own, so secrets has no effect'),
      Devices: refused(
        blocks('device', device),
        'devices are not supported; label the hosts that have them with meta, and add a constraint',
      ),
      NUMA: warned(optionalBlock('numa', numa), 'NUMA placement is not supported: cores are chosen without it'),
    },
  },
);

export const logs = shape(
  {
    MaxFiles: integer('max_files', 10, { min: 1 }),
    MaxFileSizeMB: integer('max_file_size', 10, { min: 1 }),
    Disabled: flag('disabled'),
  },
  { extras: { Enabled: nullable(flag('enabled')) } },
);

export const volumeMount = shape({
  Volume: required(text('volume')),
  Destination: required(text('destination')),
  ReadOnly: flag('read_only'),
  PropagationMode: choice('propagation_mode', ['private', 'host-to-task', 'bidirectional']),
  SELinuxLabel: choice('selinux_label', ['', 'z', 'Z']),
});
