import { DeleteMessageBatchCommand, ReceiveMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { CLIENT_SETTINGS } from './client-settings.ts';
import type { CredentialProvider } from './sdk.ts';

/** Polls a node's queue. Each poll is held for `holdSeconds`, and says whether anything rang. */
export function sqsDoorbell(
  { url: QueueUrl, region }: { url: string; region: string },
  credentials: CredentialProvider,
  limits: { holdSeconds: number; timeoutMs: number },
  abortSignal: AbortSignal,
) {
  const client = new SQSClient({
    ...CLIENT_SETTINGS,
    region,
    credentials,
    endpoint: process.env.AWS_ENDPOINT_URL_SQS || process.env.AWS_ENDPOINT_URL || new URL(QueueUrl).origin,
    // A ring's body is never read.
    md5: false,
    requestHandler: { requestTimeout: limits.timeoutMs, throwOnRequestTimeout: true },
  });
  abortSignal.addEventListener('abort', () => client.destroy());
  return async (onRing: () => void): Promise<boolean> => {
    const poll = new ReceiveMessageCommand({ QueueUrl, WaitTimeSeconds: limits.holdSeconds, MaxNumberOfMessages: 10 });
    const { Messages = [] } = await client.send(poll, { abortSignal });
    if (Messages.length === 0) return false;
    onRing();
    const Entries = Messages.map(({ ReceiptHandle }, index) => ({ Id: String(index), ReceiptHandle }));
    await client.send(new DeleteMessageBatchCommand({ QueueUrl, Entries }), { abortSignal });
    return true;
  };
}
