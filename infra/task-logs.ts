import * as iam from 'aws-cdk-lib/aws-iam';
import { type ILogGroup, LogGroup, RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { Construct } from 'constructs';

/** Where a fleet's hosts send their tasks' output. */
export interface FleetLogs {
  /** One month by default. */
  readonly retention?: RetentionDays;
  /** A group of the fleet's region, in place of a new one. */
  readonly logGroup?: ILogGroup;
}

export const TASK_LOG_ACTIONS = ['logs:CreateLogStream', 'logs:PutLogEvents'];

/** Gives the group, to which the hosts may then write. They can neither read it nor make another. */
export function taskLogGroup(fleet: Construct, role: iam.Role, wanted: true | FleetLogs): ILogGroup {
  const { retention, logGroup: given } = wanted === true ? ({} as FleetLogs) : wanted;
  if (given && retention !== undefined) throw new Error('cloudWatchLogs takes a retention or a logGroup, and not both');
  // CloudFormation names the group, since it is retained and a fixed name would fail the next stack.
  const group = given ?? new LogGroup(fleet, 'TaskLogs', { retention: retention ?? RetentionDays.ONE_MONTH });
  role.addToPolicy(new iam.PolicyStatement({ actions: TASK_LOG_ACTIONS, resources: [group.logGroupArn] }));
  return group;
}
