import { AFTER_KEY } from '../../dependencies.ts';
import { MAX_RUNNING_KEY, MAX_SEATS } from '../../queue.ts';
import {
  anything,
  blocks,
  choice,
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
} from '../field.ts';
import { group } from './group.ts';
import { multiregion } from './integrations.ts';
import { affinity, constraint, spread } from './placement.ts';
import { migrate, reschedule, update } from './policies.ts';

export const periodic = shape(
  {
    Enabled: flag('enabled', true),
    Specs: texts('crons'),
    SpecType: choice(null, ['cron']),
    ProhibitOverlap: flag('prohibit_overlap'),
    TimeZone: text('time_zone', 'UTC'),
  },
  { extras: { Spec: warned(text('cron'), 'cron is an old spelling; write crons = ["…"]') } },
);

export const parameterized = shape({
  Payload: choice('payload', ['optional', 'required', 'forbidden']),
  MetaRequired: texts('meta_required'),
  MetaOptional: texts('meta_optional'),
});

const ui = shape({
  Description: text('description'),
  Links: blocks('link', shape({ Label: text('label'), URL: text('url') })),
});

export const job = shape(
  {
    ID: required(text('id')),
    Name: text('name'),
    Namespace: text('namespace', 'default'),
    Region: text('region', 'global'),
    Type: choice('type', ['service', 'batch', 'system', 'sysbatch']),
    Priority: integer('priority', 50, { min: 1, max: 100 }),
    AllAtOnce: flag('all_at_once'),
    /** Datacenters are patterns, in which `*` matches any text. */
    Datacenters: texts('datacenters'),
    NodePool: text('node_pool', 'default'),
    Meta: textMap('meta'),
    Constraints: blocks('constraint', constraint),
    Affinities: blocks('affinity', affinity),
    Spreads: blocks('spread', spread),
    Periodic: optionalBlock('periodic', periodic),
    ParameterizedJob: optionalBlock('parameterized', parameterized),
    /** How many of the job's launches may run at once. */
    MaxRunning: fromMeta(MAX_RUNNING_KEY, nullable(integer(null, 0, { min: 1, max: MAX_SEATS }))),
    /** The jobs that each new version waits for. */
    After: fromMeta(AFTER_KEY, texts(null)),
    ParentID: text(null),
    Dispatched: flag(null),
    DispatchIdempotencyToken: text(null),
    /** A dispatched child's payload in base64, or empty for none. */
    Payload: text(null),
    TaskGroups: blocks('group', group),
  },
  {
    label: 'ID',
    extras: {
      Update: optionalBlock('update', update),
      Reschedule: optionalBlock('reschedule', reschedule),
      Migrate: optionalBlock('migrate', migrate),
      Multiregion: refused(
        optionalBlock('multiregion', multiregion),
        'multiregion is not supported; run the job against the control plane of each region',
      ),
      UI: warned(optionalBlock('ui', ui), 'the ui block is not shown anywhere; put notes in meta'),
      ConsulToken: warned(text('consul_token'), 'consul_token has no use, and is not stored'),
      VaultToken: warned(text('vault_token'), 'vault_token has no use, and is not stored'),
      Stop: warned(flag(null), 'a submitted job always starts; stop it with drover job stop'),
      // The server's own state, which comes back when the output of `job inspect` is submitted.
      Status: anything(null),
      StatusDescription: anything(null),
      Stable: anything(null),
      Version: anything(null),
      VersionTag: anything(null),
      SubmitTime: anything(null),
      CreateIndex: anything(null),
      ModifyIndex: anything(null),
      JobModifyIndex: anything(null),
      DroverPaused: anything(null),
      NomadTokenID: anything(null),
      ConsulNamespace: anything(null),
      VaultNamespace: anything(null),
    },
  },
);
