import type { Deployment, GroupRollout } from '../../model/deployment.ts';
import type * as wire from '../../wire/index.ts';
import { wordDeployment } from '../../wording/deployments.ts';
import { stampsOf } from './stamps.ts';
import { nanos, timestamp } from './time.ts';

const groupState = (group: GroupRollout) => ({
  AutoRevert: group.autoRevert,
  AutoPromote: group.autoPromote,
  Promoted: group.promoted,
  ProgressDeadline: nanos(group.progressDeadlineMs),
  RequireProgressBy: timestamp(group.requireProgressBy),
  DesiredTotal: group.desiredTotal,
  DesiredCanaries: group.desiredCanaries,
  PlacedCanaries: group.canaries,
  PlacedAllocs: group.placed,
  HealthyAllocs: group.healthy,
  UnhealthyAllocs: group.unhealthy,
});

export const deploymentShape = (deployment: Deployment) =>
  ({
    ID: deployment.id,
    Namespace: deployment.namespace,
    JobID: deployment.jobId,
    JobVersion: deployment.version,
    JobModifyIndex: deployment.jobModifyIndex,
    JobSpecModifyIndex: deployment.jobModifyIndex,
    IsMultiregion: false,
    Status: deployment.status,
    StatusDescription: wordDeployment(deployment),
    TaskGroups: Object.fromEntries(deployment.groups.map((group) => [group.name, groupState(group)])),
    Drover: { RevertTo: deployment.revertTo },
    ...stampsOf(deployment),
  }) satisfies wire.Sent<typeof wire.Deployment>;
