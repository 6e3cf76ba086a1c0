import * as z from 'zod/mini';
import { Notification } from '../../src/wire/notification.ts';
import { useLive } from '../api/live.ts';
import { EVERYWHERE } from '../api/session.ts';
import { quantity, relative } from '../format.ts';
import { to } from '../places.ts';
import { Notice } from './states.tsx';

/** The list has no revision, so each look reads it. */
const INTERVAL_MS = 60_000;
const LOOKED_BACK_MS = 24 * 3_600_000;
const MOST = 20;

const CHANNELS = new Map([
  ['eventbridge', 'EventBridge'],
  ['webhook', 'the webhook'],
]);

/** Warns that the cluster's notifications are not arriving, which by its nature nothing else can. */
export function FailingDeliveries() {
  const live = useLive(
    'undelivered',
    (client) => {
      const since = new Date(Date.now() - LOOKED_BACK_MS).toISOString();
      const query = { ...EVERYWHERE.query, undelivered: true, since, per_page: MOST };
      return client.read('/drover/v1/notifications', z.array(Notification), { ...EVERYWHERE, query });
    },
    INTERVAL_MS,
  );
  const failing = (live.value ?? []).flatMap(({ Deliveries }) =>
    Deliveries.filter((each) => each.State !== 'delivered' && each.Error),
  );
  return [...new Set(failing.map(({ Channel }) => Channel))].map((channel) => {
    const own = failing.filter(({ Channel }) => Channel === channel).sort((a, b) => b.LastAttempt - a.LastAttempt);
    const [last] = own;
    return (
      last && (
        <Notice key={channel} tone="warn">
          <span>
            <strong>
              {live.value?.length === MOST && 'At least '}
              {quantity(own.length, 'notification')} of the last day did not reach {CHANNELS.get(channel) ?? channel}.
            </strong>{' '}
            At the last try, {relative(last.LastAttempt)}, {last.Error}.{' '}
            {own.some(({ State }) => State === 'pending') ? 'Drover keeps trying.' : 'Drover has given up.'}
          </span>
          {location.pathname !== to.timeline && (
            <a class="tools" href={`${to.timeline}?view=trouble`}>
              See what happened
            </a>
          )}
        </Notice>
      )
    );
  });
}
