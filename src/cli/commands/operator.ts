import { type Command, Option } from '@commander-js/extra-typings';
import { ConfigurationUpdate, Metrics, PromiseCheck, SchedulerConfiguration } from '../../wire/cluster.ts';
import { counted } from '../../wording/text.ts';
import { boolean, wholeNumber } from '../arguments.ts';
import { group, reader, remote, withExamples } from '../declare.ts';
import { fields, table } from '../output/layout.ts';
import { styled } from '../output/text.ts';
import type { Session } from '../session.ts';
import { EXIT } from '../shell.ts';
import { addIdentity } from './operator/identity.ts';
import { addKeyring } from './operator/keyring.ts';
import { addSnapshots } from './operator/snapshot.ts';
import { addStrays } from './operator/strays.ts';

const CONFIGURATION = '/v1/operator/scheduler/configuration';

export function register(operator: Command, session: Session): void {
  withExamples(operator, ['operator check', 'operator metrics', 'operator scheduler get-config']);
  addCheck(operator, session);
  addMetrics(operator, session);
  addKeyring(operator, session);
  addIdentity(operator, session);
  addStrays(operator, session);
  addSnapshots(operator, session);
  const scheduler = group(operator, 'scheduler', "Read and change the scheduler's settings");
  addGetConfig(scheduler, session);
  addSetConfig(scheduler, session);
}

function addCheck(operator: Command, session: Session): void {
  reader(operator.command('check'), {
    summary: "Check the cluster's records against Drover's guarantees",
    details: 'Exits 1 if any is violated.',
    examples: ['operator check'],
  }).action(async () => {
    const reply = await session.client.get('/drover/v1/check', PromiseCheck);
    if (reply.value.Violations.length > 0) session.exitCode = EXIT.failed;
    await session.show(reply, ({ Violations, Checked: { Jobs, Nodes, Allocations } }) => [
      table(Violations, [
        ['Promise', (violation) => styled('red', violation.Promise)],
        ['Detail', (violation) => violation.Detail],
      ]),
      [
        `Checked ${counted(Jobs, 'job')}, ${counted(Nodes, 'node')} and ${counted(Allocations, 'allocation')}: ` +
          `${counted(Violations.length, 'violation')}.`,
      ],
    ]);
  });
}

function addMetrics(operator: Command, session: Session): void {
  reader(operator.command('metrics'), {
    summary: 'Print the metrics of the cluster, its jobs, nodes and tasks',
    examples: ['operator metrics', 'operator metrics --format prometheus'],
  })
    .addOption(new Option('--format <format>', "Prometheus's text format").choices(['prometheus']).conflicts('json'))
    .option('--shard <part>', 'one part of a large cluster, such as 1/4')
    .action(async ({ format, shard }) => {
      const { client, terminal } = session;
      if (format) return terminal.content([Buffer.from(await client.text('/v1/metrics', { format, shard }))]);
      const labelOf = ([name, value]: [string, string]) =>
        `${name}=${['alloc_id', 'node_id'].includes(name) ? session.id(value) : value}`;
      await session.show(await client.get('/v1/metrics', Metrics, { query: { shard } }), ({ Gauges, Counters }) => [
        table(
          [...Gauges, ...Counters.map(({ Sum, ...counter }) => ({ ...counter, Value: Sum }))],
          [
            ['Name', (metric) => metric.Name],
            ['Value', (metric) => metric.Value],
            ['Labels', (metric) => [...metric.Labels].map(labelOf).join(' ')],
          ],
        ),
      ]);
    });
}

function addGetConfig(scheduler: Command, session: Session): void {
  reader(scheduler.command('get-config'), {
    summary: "Show the scheduler's settings",
    examples: ['operator scheduler get-config'],
  }).action(async () =>
    session.show(await session.client.get(CONFIGURATION, SchedulerConfiguration), ({ SchedulerConfig: config }) => [
      fields([
        ['Scheduler Algorithm', config.SchedulerAlgorithm],
        ['Memory Oversubscription', config.MemoryOversubscriptionEnabled],
        ['Reject Job Registration', config.RejectJobRegistration],
        ['Pause Eval Broker', config.PauseEvalBroker],
        ['Preemption System Scheduler', config.PreemptionConfig.SystemSchedulerEnabled],
        ['Preemption Service Scheduler', config.PreemptionConfig.ServiceSchedulerEnabled],
        ['Preemption Batch Scheduler', config.PreemptionConfig.BatchSchedulerEnabled],
        ['Preemption SysBatch Scheduler', config.PreemptionConfig.SysBatchSchedulerEnabled],
        ['Modify Index', config.ModifyIndex],
      ]),
    ]),
  );
}

function addSetConfig(scheduler: Command, session: Session): void {
  remote(scheduler.command('set-config'), {
    summary: "Change some of the scheduler's settings, and keep the rest",
    examples: ['operator scheduler set-config --scheduler-algorithm spread --preempt-service-scheduler=true'],
  })
    .addOption(
      new Option('--scheduler-algorithm <name>', 'fill nodes, or even them out').choices(['binpack', 'spread']),
    )
    .option('--memory-oversubscription <bool>', "honour tasks' memory_max", boolean)
    .option('--reject-job-registration <bool>', 'refuse submissions, scaling and dispatch', boolean)
    .option('--pause-eval-broker <bool>', 'schedule nothing until this is false again', boolean)
    .option('--preempt-system-scheduler <bool>', 'let system jobs evict those of lower priority', boolean)
    .option('--preempt-service-scheduler <bool>', 'the same for service jobs', boolean)
    .option('--preempt-batch-scheduler <bool>', 'the same for batch jobs', boolean)
    .option('--preempt-sysbatch-scheduler <bool>', 'the same for sysbatch jobs', boolean)
    .option('--check-index <index>', 'only if the settings still have this modify index', wholeNumber)
    .action(async (options) => {
      const { client } = session;
      const { SchedulerConfig: old } = await client.read(CONFIGURATION, SchedulerConfiguration);
      const preemption = old.PreemptionConfig;
      const { Updated } = await client.write('PUT', CONFIGURATION, ConfigurationUpdate, {
        query: { cas: options.checkIndex ?? old.ModifyIndex },
        body: {
          ...old,
          SchedulerAlgorithm: options.schedulerAlgorithm ?? old.SchedulerAlgorithm,
          MemoryOversubscriptionEnabled: options.memoryOversubscription ?? old.MemoryOversubscriptionEnabled,
          RejectJobRegistration: options.rejectJobRegistration ?? old.RejectJobRegistration,
          PauseEvalBroker: options.pauseEvalBroker ?? old.PauseEvalBroker,
          PreemptionConfig: {
            SystemSchedulerEnabled: options.preemptSystemScheduler ?? preemption.SystemSchedulerEnabled,
            ServiceSchedulerEnabled: options.preemptServiceScheduler ?? preemption.ServiceSchedulerEnabled,
            BatchSchedulerEnabled: options.preemptBatchScheduler ?? preemption.BatchSchedulerEnabled,
            SysBatchSchedulerEnabled: options.preemptSysbatchScheduler ?? preemption.SysBatchSchedulerEnabled,
          },
        },
      });
      if (Updated === false) throw new Error('The settings have another modify index by now, so nothing was changed');
      session.terminal.say("Updated the scheduler's settings.");
    });
}
