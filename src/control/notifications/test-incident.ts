import { type Incident, incidentOf } from '../../model/incident.ts';
import { putUnsent } from '../../store/outbox.ts';
import { commit, type Operator } from '../commit.ts';

/** Records an incident that means nothing, and takes the same way as any other. */
export function recordTest(operator: Operator): Promise<Incident> {
  const { clock, random } = operator.platform;
  const incident = incidentOf(clock.now(), { type: 'test' }, random.uuid());
  return commit(operator, { code: 'notification.test' }, async () => ({
    operations: [putUnsent(incident)],
    result: incident,
  }));
}
