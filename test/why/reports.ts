import { ns, SECOND } from '../control/fixtures.ts';

export const task = (patch) => ({ name: 't', state: 'pending', failed: false, restarts: 0, events: [], ...patch });
export const event = (world, type, patch = {}) => ({ type, at: world.now, message: type, ...patch });
export const CHECKED = {
  Networks: [{ DynamicPorts: [{ Label: 'http' }] }],
  Services: [
    {
      Name: 'web',
      Provider: 'nomad',
      PortLabel: 'http',
      Checks: [{ Name: 'alive', Type: 'http', Path: '/', Interval: ns(SECOND), Timeout: ns(SECOND) }],
    },
  ],
};

export const crashed = (world, exit = { exitCode: 3 }) => ({
  status: 'failed',
  tasks: [
    task({
      state: 'dead',
      failed: true,
      restarts: 2,
      stderrTail: `${Array.from({ length: 12 }, (_, at) => `line ${at}`).join('\n')}\npassword rejected\n`,
      events: [
        event(world, 'Started'),
        event(world, 'Terminated', exit),
        event(world, 'Not Restarting', { failsTask: true }),
      ],
    }),
  ],
});
