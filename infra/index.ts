export { AgentFleet, type AgentFleetProps, type FleetVault } from './agent-fleet.ts';
export { ControlPlane, type ControlPlaneProps } from './control-plane.ts';
export { ServiceDns, type ServiceDnsProps } from './dns.ts';
export { SharedFileSystem, type SharedFileSystemProps } from './file-system.ts';
export { JobRole, type JobRoleProps } from './job-role.ts';
export {
  ServiceNetworkTargetGroup,
  type ServiceNetworkTargetGroupProps,
  ServiceTargetGroup,
  type ServiceTargetGroupProps,
} from './target-groups.ts';
export type { FleetLogs } from './task-logs.ts';
