import { blocks, duration, integer, optionalBlock, shape, text, textMap, texts } from '../field.ts';

/** Blocks for systems that Drover does not work with. They are decoded so that a refusal can name them. */

export const NO_CSI = 'CSI plugins are not supported, and EBS and EFS volumes need none: leave this job out';
export const NO_CONSUL = "the consul block has no effect: services go into Drover's own catalogue";

export const consul = shape({
  Namespace: text('namespace'),
  Cluster: text('cluster', 'default'),
  Partition: text('partition'),
});

export const csiPlugin = shape({
  ID: text('id'),
  Type: text('type'),
  MountDir: text('mount_dir'),
  StagePublishBaseDir: text('stage_publish_base_dir'),
  HealthTimeout: duration('health_timeout'),
});

const region = shape(
  {
    Name: text(null),
    Count: integer('count'),
    Datacenters: texts('datacenters'),
    NodePool: text('node_pool'),
    Meta: textMap('meta'),
  },
  { label: 'Name' },
);

export const multiregion = shape({
  Strategy: optionalBlock('strategy', shape({ MaxParallel: integer('max_parallel'), OnFailure: text('on_failure') })),
  Regions: blocks('region', region),
});
