/**
 * What an agent of this release can do, each with the words that finish "too old to…". A host keeps the agent that it
 * booted with, so whatever an older agent would ignore or refuse gets a capability here.
 */
export const CAPABILITIES = {
  artifacts: 'download artifacts',
  templates: 'render templates',
  files: 'serve logs and files',
  'job-logs': "serve many of a job's logs at once, or from a time on",
  signals: 'signal or restart tasks on request',
  stats: 'report its use of resources',
  usage: 'remember its use of resources',
  'remote-exec': 'run a command in a task',
  identity: 'give a task a workload identity',
  'exit-aware-health': 'notice that a task has exited before calling it healthy',
  'disk-transfer': 'move an ephemeral disk between nodes',
  'exec-bridge': 'put an exec task on a bridge network',
  'restart-turns': 'wait for its turn before it restarts a task for a changed template',
  vault: 'log a task in to Vault',
  'consul-keys': "read Consul's keys in a template",
  offers: 'offer a service to other namespaces, or look one up in another',
  secrets: 'fetch the secret blocks of a task',
  strays: 'say what it runs that the cluster has no record of',
  gangs: 'start a gang together',
  volumes: 'mount an EBS or EFS volume',
};
export type Capability = keyof typeof CAPABILITIES;

/** What an agent that declares nothing can do: those of protocol 1 had no way to say. It never changes. */
export const UNDECLARED_CAPABILITIES: Capability[] = ['artifacts', 'templates', 'files', 'signals', 'stats'];
