import { OFFER_KEY } from '../../offers.ts';
import { SECOND } from '../duration.ts';
import {
  blocks,
  choice,
  duration,
  flag,
  fromMeta,
  integer,
  optionalBlock,
  refused,
  required,
  shape,
  text,
  textMap,
  texts,
  textsMap,
  warned,
  withCapability,
} from '../field.ts';
import { connect, NO_CONNECT } from './connect.ts';
import { identity } from './identity.ts';

const ON_UPDATE = ['require_healthy', 'ignore_warnings', 'ignore'] as const;
const NO_GRPC = 'gRPC checks are not supported; use a tcp check, or a script check that runs grpc_health_probe';
const consulOnly = (name: string) => `${name} is a Consul setting, and has no effect in Drover's catalogue`;

export const checkRestart = shape({
  /** A limit of 0 never restarts. */
  Limit: integer('limit'),
  Grace: duration('grace', SECOND),
  IgnoreWarnings: flag('ignore_warnings'),
});

export const check = shape(
  {
    Name: text('name'),
    Type: required(choice('type', ['tcp', 'http', 'script'], [/^grpc$/, NO_GRPC])),
    Command: text('command'),
    Args: texts('args'),
    Path: text('path'),
    Protocol: choice('protocol', ['', 'http', 'https']),
    Method: text('method'),
    Header: textsMap('header'),
    Body: text('body'),
    /** An empty label means the service's port. */
    PortLabel: text('port'),
    AddressMode: choice('address_mode', ['', 'host', 'driver', 'alloc', 'alloc_ipv6']),
    Interval: duration('interval'),
    Timeout: duration('timeout'),
    InitialStatus: choice('initial_status', ['', 'passing', 'warning', 'critical']),
    Notes: text('notes'),
    TLSServerName: text('tls_server_name'),
    TLSSkipVerify: flag('tls_skip_verify'),
    /** The check's `check_restart`, with the service's merged in. */
    CheckRestart: optionalBlock('check_restart', checkRestart),
    TaskName: text('task'),
    SuccessBeforePassing: integer('success_before_passing'),
    FailuresBeforeCritical: integer('failures_before_critical'),
    OnUpdate: choice('on_update', ON_UPDATE),
  },
  {
    extras: {
      Expose: refused(flag('expose'), NO_CONNECT),
      Advertise: warned(text('advertise'), consulOnly('advertise')),
      FailuresBeforeWarning: warned(integer('failures_before_warning'), consulOnly('failures_before_warning')),
      GRPCService: warned(text('grpc_service'), 'grpc_service applies only to gRPC checks'),
      GRPCUseTLS: warned(flag('grpc_use_tls'), 'grpc_use_tls applies only to gRPC checks'),
      Id: text(null),
    },
  },
);

const weights = shape({ Passing: integer('passing'), Warning: integer('warning') });

export const service = shape(
  {
    Name: text('name'),
    /** The provider is kept as written. Either way the service goes into Drover's catalogue. */
    Provider: choice('provider', ['consul', 'nomad']),
    PortLabel: text('port'),
    AddressMode: choice('address_mode', ['auto', 'host', 'driver', 'alloc', 'alloc_ipv6']),
    Address: text('address'),
    Tags: texts('tags'),
    CanaryTags: texts('canary_tags'),
    Meta: textMap('meta'),
    CanaryMeta: textMap('canary_meta'),
    /** The other namespaces whose templates may look the service up. */
    OfferTo: withCapability('offers', fromMeta(OFFER_KEY, text(null))),
    TaskName: text('task'),
    OnUpdate: choice('on_update', ON_UPDATE),
    Checks: blocks('check', check),
  },
  {
    extras: {
      CheckRestart: optionalBlock('check_restart', checkRestart),
      Connect: refused(optionalBlock('connect', connect), NO_CONNECT),
      Kind: refused(text('kind'), NO_CONNECT),
      EnableTagOverride: warned(flag('enable_tag_override'), consulOnly('enable_tag_override')),
      TaggedAddresses: warned(textMap('tagged_addresses'), consulOnly('tagged_addresses')),
      Weights: warned(optionalBlock('weights', weights), consulOnly('weights')),
      Identity: warned(optionalBlock('identity', identity), consulOnly("a service's identity")),
      /** No file can set it. Nomad's server copies it from the job, or from a `consul` block. */
      Namespace: text(null, 'default'),
      Cluster: warned(text('cluster', 'default'), consulOnly('cluster')),
      Id: text(null),
    },
  },
);
