import type { Notification } from '../../wire/notification.ts';
import { time } from '../output/format.ts';
import { fields, section, table } from '../output/layout.ts';
import { type Block, status } from '../output/text.ts';
import { listed, remedies } from './findings.ts';

function outcomeOf({ Folded, Deliveries }: Notification): string {
  if (Folded) return 'in a summary';
  const open = Deliveries.filter(({ State }) => State !== 'delivered');
  const worded = open.map(({ Channel, State, Attempts }) =>
    State === 'failed' ? `${Channel} failed` : `${Channel} ${Attempts > 0 ? 'failing' : 'pending'}`,
  );
  return worded.join(', ') || 'delivered';
}

export const notificationsView = (notifications: Notification[]): Block[] => [
  table(
    notifications,
    [
      ['ID', ({ ID }) => ID],
      ['Time', ({ Time }) => time(Time)],
      ['Delivery', outcomeOf],
      ['Incident', ({ Title }) => Title],
    ],
    'No notifications',
  ),
];

export const deliveriesView = ({ Deliveries }: Notification): Block =>
  table(
    Deliveries,
    [
      ['Channel', ({ Channel }) => Channel],
      ['State', ({ State }) => status(State)],
      ['Tries', ({ Attempts }) => Attempts],
      ['Last try', ({ LastAttempt }) => time(LastAttempt)],
      Deliveries.some((each) => each.Error) && ['Error', (each) => each.Error],
    ],
    'It was past the allowance for its type, and is counted in a summary',
  );

export const notificationView = (notification: Notification): Block[] => {
  const { ID, Time, Type, Title, Summary, Findings, NextAttempt } = notification;
  return [
    fields([
      ['ID', ID],
      ['Time', time(Time)],
      ['Type', Type],
      ['Next try', NextAttempt ? time(NextAttempt) : undefined],
    ]),
    [Title, Summary].filter(Boolean),
    listed(Findings),
    remedies(Findings),
    section('Deliveries', deliveriesView(notification)),
  ];
};
