import { z } from 'zod';
import type { SyncReply } from '../../protocol/sync.ts';
import type { Clock } from '../../runtime/clock.ts';
import type { Signer } from '../aws/signer.ts';
import { backOff } from '../condition.ts';
import { send } from '../http.ts';
import { type Log, messageOf } from '../log.ts';

type Address = NonNullable<SyncReply['doorbell']>;

const HOLD_SECONDS = 20;
const TIMEOUT_MS = (HOLD_SECONDS + 10) * 1000;
const MAX_RETRY_MS = { http: 2000, sqs: 60_000 };
/** A poll that comes back empty sooner than this was not held, and must not become a busy loop. */
const MIN_EMPTY_POLL_MS = 1000;
/** A few failures are a restart of the control plane. More are worth a line in the log. */
const FAILURES_BEFORE_WARNING = 5;

const Received = z.object({ Messages: z.array(z.object({ ReceiptHandle: z.string() })).default([]) });

export interface DoorbellSetup {
  controlPlane: string;
  secret(): string;
  signer: Signer;
  /** Replaces the origin of the queue's URL, as `AWS_ENDPOINT_URL` does for the SDK. */
  sqsEndpoint: string | undefined;
  clock: Clock;
  log: Log;
  onRing(): void;
}

/** Listens for "sync now". Without it the agent still works, one interval behind. */
export class Doorbell {
  private listening: { key: string; abort: AbortController } | undefined;

  constructor(private readonly setup: DoorbellSetup) {}

  /** Undefined stops listening. */
  listenAt(address: Address | undefined): void {
    const key = JSON.stringify(address);
    if (key === this.listening?.key) return;
    this.listening?.abort.abort();
    this.listening = undefined;
    if (!address || (address.kind === 'sqs' && !this.setup.signer.isAvailable)) return;
    this.listening = { key, abort: new AbortController() };
    void this.listen(address, this.listening.abort.signal);
  }

  private async listen(address: Address, signal: AbortSignal): Promise<void> {
    const { clock, log, onRing } = this.setup;
    for (let failures = 0; !signal.aborted; ) {
      const began = clock.now();
      try {
        const rang = await (address.kind === 'http' ? this.hold(address.path, signal) : this.receive(address, signal));
        failures = 0;
        if (!rang && clock.now() - began < MIN_EMPTY_POLL_MS) await clock.sleep(MIN_EMPTY_POLL_MS, signal);
      } catch (error) {
        if (failures === FAILURES_BEFORE_WARNING) log('warn', `the doorbell is out of order: ${messageOf(error)}`);
        await clock.sleep(backOff(failures++, MAX_RETRY_MS[address.kind]), signal);
        // A control plane that has restarted has forgotten its rings.
        if (address.kind === 'http' && failures <= FAILURES_BEFORE_WARNING) onRing();
      }
    }
  }

  private async hold(path: string, signal: AbortSignal): Promise<boolean> {
    const { controlPlane, secret, onRing } = this.setup;
    const headers = { 'x-nomad-token': secret() };
    const { status } = await send(new URL(controlPlane + path), { headers, timeoutMs: TIMEOUT_MS, signal });
    if (status !== 200 && status !== 204) throw new Error(`it answered ${status}`);
    if (status === 200) onRing();
    return status === 200;
  }

  private async receive(queue: Address & { kind: 'sqs' }, signal: AbortSignal): Promise<boolean> {
    const url = new URL('/', this.setup.sqsEndpoint ?? queue.url);
    const call = async (action: string, fields: object): Promise<unknown> => {
      const body = JSON.stringify({ QueueUrl: queue.url, ...fields });
      const plain = { 'content-type': 'application/x-amz-json-1.0', 'x-amz-target': `AmazonSQS.${action}` };
      const headers = await this.setup.signer.sign(url, { service: 'sqs', region: queue.region, headers: plain, body });
      const reply = await send(url, { method: 'POST', headers, body, timeoutMs: TIMEOUT_MS, signal });
      if (reply.status !== 200) throw new Error(`${action} answered ${reply.status} ${reply.body}`);
      return JSON.parse(reply.body || '{}');
    };
    const { Messages } = Received.parse(
      await call('ReceiveMessage', { WaitTimeSeconds: HOLD_SECONDS, MaxNumberOfMessages: 10 }),
    );
    if (Messages.length === 0) return false;
    this.setup.onRing();
    await call('DeleteMessageBatch', {
      Entries: Messages.map(({ ReceiptHandle }, index) => ({ Id: String(index), ReceiptHandle })),
    });
    return true;
  }
}
