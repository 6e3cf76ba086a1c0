import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

/** `npm run test:slow` has these, so that `npm test` stays under five minutes. */
export const SLOW = [
  'test/slow/*.test.ts',
  'test/{agent,cli,doctor}/cluster.test.ts',
  'test/agent/agent.test.ts',
  'test/cli/examples.test.ts',
  'test/dev/command.test.ts',
  'test/disks/migrate.test.ts',
  'test/e2e/!(missed-heartbeats).test.ts',
  'test/strays/restore.test.ts',
];

/** These need more than Node, or more time, and have commands of their own. */
const OTHER_SUITES = [
  'test/localstack/**',
  'test/clients/**',
  'test/docker/**',
  'test/artifact/with-programs/**',
  'test/faults/**',
  'test/host/**',
  'test/*/emulated/**',
  'test/browser/**',
  'test/aws/**',
  'test/package/**',
  'test/upgrade/**',
  'test/prometheus/**',
  'test/traefik/**',
  'test/traffic/**',
  'test/vault/**',
  ...SLOW,
];

/**
 * Importing the source takes longer than most of these files run, so they share their workers' modules. Those that are
 * left out stand in for a global or a module.
 */
const LOGIC = [
  'test/{bindings,control,discovery,formats,identity,jobspec,login,metrics}/*.test.ts',
  'test/{notifications,roll,scheduler,snapshot,strays,why}/*.test.ts',
  'test/api/!(streaming).test.ts',
  'test/cli/!(period|top).test.ts',
  'test/infra/!(bindings).test.ts',
  'test/secrets/!(stores).test.ts',
  'test/template/!(thread).test.ts',
];

export const settings = {
  testTimeout: 60_000,
  hookTimeout: 60_000,
  env: {
    AWS_EC2_METADATA_DISABLED: 'true',
    CDK_DISABLE_CLI_TELEMETRY: 'true',
    DOCKER_HOST: 'unix:///nonexistent/docker.sock',
    // On EC2, an agent that saw the firmware would change the host's firewall.
    DROVER_TEST_SYS_ROOT: '/nonexistent',
  },
};

export default defineConfig({
  test: {
    // By default two cores get one worker, and the scenarios spend most of their time waiting.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    projects: [
      { name: 'isolated', include: ['test/**/*.test.ts'], exclude: [...OTHER_SUITES, ...LOGIC] },
      { name: 'shared', include: LOGIC, exclude: OTHER_SUITES, isolate: false },
    ].map((project) => ({ test: { ...settings, ...project } })),
  },
});
