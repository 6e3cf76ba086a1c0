import { App, Stack } from 'aws-cdk-lib';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { EventField, Rule, RuleTargetInput } from 'aws-cdk-lib/aws-events';
import { SnsTopic } from 'aws-cdk-lib/aws-events-targets';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { EmailSubscription } from 'aws-cdk-lib/aws-sns-subscriptions';
import { AgentFleet, ControlPlane } from 'drover/cdk';

const stack = new Stack(new App(), 'Production');
const controlPlane = new ControlPlane(stack, 'Drover', { clusterName: 'production' });
new AgentFleet(stack, 'Fleet', { controlPlane, vpc: new Vpc(stack, 'Vpc', { maxAzs: 2 }), cloudWatchLogs: true });

const topic = new Topic(stack, 'OnCall', { enforceSSL: true });
topic.addSubscription(new EmailSubscription('on-call@example.com'));
const [title, summary] = ['$.detail.title', '$.detail.summary'].map(EventField.fromPath);
new Rule(stack, 'Incidents', {
  eventPattern: controlPlane.incidents,
  targets: [new SnsTopic(topic, { message: RuleTargetInput.fromText(`${title} ${summary}`) })],
});
