import { apiForTest } from '../api/api.ts';

export const HOOK = 'https://hooks.example.com/services/T000/hunter2';

/** The API in memory, with what leaves it by the bus and, once it is set, by a webhook that answers `hook.status`. */
export async function listenedTo(options = {}) {
  const api = await apiForTest(options);
  const events = [];
  api.platform.bus.onEvent(({ detailType, detail }) => events.push({ detailType, ...JSON.parse(detail) }));
  const hook = { status: 200, posts: [] };
  api.platform.postWebhook = async (request) => {
    hook.posts.push({ ...request, at: api.world.now });
    return { status: hook.status };
  };
  return {
    ...api,
    events,
    hook,
    /** The types of the events so far, once all that is due has been sent. */
    async told() {
      await api.world.pass(2000);
      return events.map(({ type }) => type);
    },
  };
}

/** A task that has exited so many times, 15 s apart, and waits to be restarted. */
export function crashing(now, times, { killed = false, ...more } = {}) {
  const events = Array.from({ length: times }, (_, crash) => {
    const at = now - (times - 1 - crash) * 15_000;
    return [
      { type: 'Started', at, message: '' },
      ...(killed ? [{ type: 'Killing', at, message: '' }] : []),
      { type: 'Terminated', at, message: 'Exit Code: 3', exitCode: 3 },
      { type: 'Restarting', at, message: '' },
    ];
  });
  const task = { name: 't', state: 'pending', failed: false, restarts: times, lastRestartAt: now };
  return { ...task, events: events.flat().slice(-10), ...more };
}
