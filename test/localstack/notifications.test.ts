import { CloudWatchLogsClient, CreateLogGroupCommand, FilterLogEventsCommand } from '@aws-sdk/client-cloudwatch-logs';
import { expect, test } from 'vitest';
import { clusterForTest } from '../support/cluster.ts';
import { CLUSTER_PATIENCE, emulatorEndpoint } from '../support/deployed.ts';
import { emulatedRule } from '../support/emulated.ts';

test("a failed launch reaches a rule's queue without its output, and the output reaches CloudWatch Logs", async () => {
  const cluster = await clusterForTest();
  const { namespace } = cluster;
  const heard = await emulatedRule({ source: ['drover'], detail: { cluster: ['Drover'], namespace: [namespace] } });
  const credentials = { accessKeyId: 'test', secretAccessKey: 'test' };
  const logs = new CloudWatchLogsClient({ endpoint: emulatorEndpoint, region: 'us-east-1', credentials });
  await logs.send(new CreateLogGroupCommand({ logGroupName: namespace }));
  await cluster.startAgent({ drover: { cloudwatch_logs: { group: namespace, region: 'us-east-1' } } });

  const Config = { command: '/bin/sh', args: ['-c', 'echo hunter2; exit 7'] };
  const once = { RestartPolicy: { Attempts: 0 }, ReschedulePolicy: { Attempts: 0, Unlimited: false } };
  const TaskGroups = [{ Name: 'g', ...once, Tasks: [{ Name: 't', Driver: 'raw_exec', Config }] }];
  await cluster.api('PUT', '/v1/jobs', { Job: { ID: 'report', Type: 'batch', ParameterizedJob: {}, TaskGroups } });
  const { DispatchedJobID: jobId } = await cluster.api('PUT', '/v1/job/report/dispatch', {});

  const detail = { jobId, summary: expect.stringContaining('exited with code 7') };
  await expect.poll(heard, CLUSTER_PATIENCE).toMatchObject([{ detailType: 'Launch Failed', detail }]);
  expect(JSON.stringify(await heard())).not.toContain('hunter2');
  const shipped = async () => (await logs.send(new FilterLogEventsCommand({ logGroupName: namespace }))).events;
  const logStreamName = expect.stringMatching(`^${namespace}/${jobId}/.{36}/t/stdout$`);
  await expect.poll(shipped, CLUSTER_PATIENCE).toMatchObject([{ logStreamName, message: 'hunter2' }]);
  expect((await cluster.cli(['job', 'logs', 'report'])).stdout).toMatch(/^\[dispatch-\S+ \w{8} t\] hunter2\n$/);
});
