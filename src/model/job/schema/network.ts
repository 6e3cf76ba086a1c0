import {
  blocks,
  choice,
  flag,
  integer,
  optionalBlock,
  refused,
  required,
  shape,
  text,
  textMap,
  texts,
  warned,
} from '../field.ts';

const NO_CNI = 'CNI networks are not supported; use mode "bridge" or "host"';

export const port = shape(
  {
    Label: required(text(null)),
    /** A port's number, or 0 for a dynamic port. */
    Value: integer('static', 0, { max: 65535 }),
    /** The port inside the task: 0 for none, -1 for the same as the host's. */
    To: integer('to', 0, { min: -1, max: 65535 }),
    HostNetwork: text('host_network', 'default'),
    IgnoreCollision: flag('ignore_collision'),
  },
  { label: 'Label' },
);

const dns = shape({ Servers: texts('servers'), Searches: texts('searches'), Options: texts('options') });
const NODE_CHOOSES = 'is ignored, since the node chooses it; name a host_network on a port to pick an address';

export const network = shape(
  {
    Mode: choice('mode', ['host', 'bridge', 'none'], [/^cni\//, NO_CNI]),
    Hostname: text('hostname'),
    DNS: optionalBlock('dns', dns),
    ReservedPorts: blocks('reserved_ports', port),
    DynamicPorts: blocks('port', port),
  },
  {
    extras: {
      MBits: warned(integer('mbits'), 'mbits is an old setting that reserves nothing; remove it'),
      Device: warned(text('device'), `device ${NODE_CHOOSES}`),
      CIDR: warned(text('cidr'), `cidr ${NODE_CHOOSES}`),
      IP: warned(text('ip'), `ip ${NODE_CHOOSES}`),
      CNI: refused(optionalBlock('cni', shape({ Args: textMap('args') })), NO_CNI),
    },
  },
);
