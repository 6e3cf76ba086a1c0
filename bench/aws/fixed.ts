import { App } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { createStack } from '../../infra/stack.ts';
import { ensureBuilt } from '../../scripts/bundles.ts';
import { checkSettings } from '../../src/deploy/settings.ts';
import { SECRET_VARIABLES } from '../../src/platform/aws/environment.ts';
import { DOORBELL_HOLD_SECONDS, METRIC_NAMESPACE } from '../../src/platform/topology.ts';
import { MONTH_MS, PRICES } from './prices.ts';

/** What the default stack costs by standing there, counted from its template. */

/** Lambda keeps this many long polls open on each queue that it consumes. Its reads of a table's stream are free. */
const POLLERS = 5;
/** KMS charges for the first two yearly rotations of a key as for two more keys, so this is the price from the third year. */
const PAID_ROTATIONS = 2;
/** A function keeps a secret or a data key for five minutes. This many of each are taken to need theirs all month. */
const WARM_WORKERS = 2;
const FETCHES = (WARM_WORKERS * MONTH_MS) / (5 * 60_000);

/** Resources that are free, are metered as they are used, or are the nodes themselves. */
const NO_FIXED_PRICE =
  /^AWS::(ApiGatewayV2::(Api|Integration|Route|Stage)|AutoScaling::\w+|CDK::Metadata|DynamoDB::Table|EC2::(InternetGateway|LaunchTemplate|Route|RouteTable|SecurityGroup\w*|Subnet\w*|VPC|VPCGatewayAttachment)|EFS::(FileSystem|MountTarget)|Events::Rule|IAM::\w+|Lambda::(EventInvokeConfig|Permission)|Logs::LogGroup|S3::Bucket\w*|SQS::Queue\w*)$/;

type Properties = Record<string, unknown> & { Environment?: { Variables?: object } };
type Charge = [item: string, dollars: number];

function chargesFor(type: string, properties: Properties): Charge[] {
  switch (type) {
    case 'AWS::CloudWatch::Alarm':
      return [['Alarms', PRICES.alarm]];
    case 'AWS::CloudWatch::Dashboard':
      return [['Dashboard', PRICES.dashboard]];
    case 'AWS::SecretsManager::Secret':
      return [['Secrets, and calls for them', PRICES.secret]];
    case 'AWS::KMS::Key':
      return [['KMS key, and calls for it', PRICES.key * (1 + (properties.EnableKeyRotation ? PAID_ROTATIONS : 0))]];
    case 'AWS::Lambda::EventSourceMapping': {
      const polls = (POLLERS * MONTH_MS) / (DOORBELL_HOLD_SECONDS * 1000);
      return properties.StartingPosition ? [] : [["Lambda's polls of queues", polls * PRICES.fifoRequest]];
    }
    case 'AWS::Lambda::Function':
      return Object.keys(properties.Environment?.Variables ?? {}).flatMap((name): Charge[] => {
        if (name === 'DROVER_ROOT_KEY_ARN') return [['KMS key, and calls for it', FETCHES * PRICES.keyCall]];
        return isSecret(name) ? [['Secrets, and calls for them', FETCHES * PRICES.secretCall]] : [];
      });
    default:
      if (!NO_FIXED_PRICE.test(type)) throw new Error(`the bill has no price for ${type}: see bench/aws/fixed.ts`);
      return [];
  }
}

const isSecret = (variable: string): boolean => Object.values<string>(SECRET_VARIABLES).includes(variable);

/** The metrics of our own that an alarm or the dashboard names. One of failures is paid for only in hours that have some. */
function customMetrics(template: Template): Set<string> {
  const text = JSON.stringify(template.toJSON()).replaceAll('\\', '');
  const graphed = [...text.matchAll(new RegExp(`\\["${METRIC_NAMESPACE}","(\\w+)"`, 'g'))].map(([, name]) => name);
  const alarms = template.findResources('AWS::CloudWatch::Alarm', { Properties: { Namespace: METRIC_NAMESPACE } });
  const names: string[] = [...graphed, ...Object.values(alarms).map(({ Properties }) => Properties.MetricName)];
  return new Set(names.filter((name) => !name.startsWith('Failed')));
}

/** Dollars a month, by item. Throws on a resource that it cannot price. */
export function fixedCharges(template: Template): Map<string, number> {
  const totals = new Map([['Custom metrics', customMetrics(template).size * PRICES.metric]]);
  const resources: { Type: string; Properties?: Properties }[] = Object.values(template.toJSON().Resources);
  for (const [item, dollars] of resources.flatMap(({ Type, Properties = {} }) => chargesFor(Type, Properties)))
    totals.set(item, (totals.get(item) ?? 0) + dollars);
  return totals;
}

export async function defaultTemplate(outdir: string): Promise<Template> {
  await ensureBuilt('functions', 'agent');
  const app = new App({ outdir, context: { 'aws:cdk:disable-asset-staging': true } });
  return Template.fromStack(createStack(app, checkSettings({}).settings));
}
