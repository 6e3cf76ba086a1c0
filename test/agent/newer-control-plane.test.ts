import { describe, expect, it } from 'vitest';
import { jobOf } from './fake-control-plane.ts';
import { realNode } from './real-node.ts';
import { fakeTask, pass, simulatedNode } from './simulated-node.ts';

describe('a reply with parts that the agent does not know', () => {
  it('still stops a task, beside an unknown request, answer and doorbell', async () => {
    const node = await simulatedNode();
    const { plane } = node;
    const template = 'template {\ndestination = "local/a"\ndata = "{{ nomadServices }}"\n}';
    await node.place(jobOf(fakeTask('t', {}, template)));
    const id = await node.place(jobOf(fakeTask('t')));
    plane.lookups.set(JSON.stringify({ kind: 'services' }), { kind: 'from the future' });
    plane.doorbell = { kind: 'pigeon' };
    plane.ask({ kind: 'teleport' });
    plane.stop(id);
    await pass(1);
    expect([plane.status(id), node.driver.live]).toEqual(['complete', []]);
  });

  it('leaves a claim that it cannot read running, says so, and obeys its order to stop', async () => {
    const node = await simulatedNode();
    const { plane } = node;
    const id = await node.place(jobOf(fakeTask('t')));
    const held = await node.place(jobOf(fakeTask('t')), { desired: 'hold' });
    plane.amend(id, { ports: 'in a new form' });
    await pass(25);
    expect(node.driver.live).toHaveLength(1);
    expect(plane.fingerprint.warnings).toEqual([expect.stringContaining(held.slice(0, 8))]);

    plane.stop(id);
    await pass(1);
    expect([plane.status(id), node.driver.live]).toEqual(['complete', []]);
  });

  it('answers a request of an unknown kind with an error', async () => {
    const { ask } = await realNode();
    expect(await ask({ kind: 'teleport' })).toMatchObject({ ok: false, message: expect.stringContaining('too old') });
  });
});
