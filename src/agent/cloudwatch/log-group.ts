import { z } from 'zod';
import type { AwsAccess } from '../aws/access.ts';
import { CALL_TIMEOUT_MS, endpointOf } from '../aws/service.ts';
import { send } from '../http.ts';
import type { LogEvent } from './batch.ts';

/** One log group of CloudWatch Logs, called with the host's role. The SDK's client would cost the agent several MiB. */

const MAX_STREAM_NAME = 512;

const Fault = z.object({ __type: z.string(), message: z.string().optional() });
const Put = z.object({ rejectedLogEventsInfo: z.object({}).nullish() });

export class LogsRefusal extends Error {
  constructor(
    readonly type: string,
    detail = '',
  ) {
    super(detail ? `${type}: ${detail}` : type);
  }
}

/** `NAMESPACE/JOB/ALLOCATION/TASK/STREAM`. A name holds no colon or asterisk, and the job's part gives way if it is long. */
export function streamName(log: { namespace: string; jobId: string; allocId: string; task: string; stream: string }) {
  const rest = `/${log.allocId}/${log.task}/${log.stream}`;
  const job = `${log.namespace}/${log.jobId}`.slice(0, MAX_STREAM_NAME - rest.length).replace(/[\ud800-\udbff]$/, '');
  return (job + rest).replace(/[:*]/g, encodeForName);
}

const encodeForName = (character: string): string => (character === ':' ? '_' : '+');

function jsonOf(body: string): unknown {
  try {
    return JSON.parse(body || '{}');
  } catch {
    return undefined;
  }
}

export class LogGroup {
  constructor(
    readonly name: string,
    private readonly region: () => Promise<string>,
    private readonly aws: AwsAccess,
  ) {}

  /** Makes the stream if there is none. False if some events were rejected for their times, and are lost. */
  async put(logStreamName: string, logEvents: LogEvent[]): Promise<boolean> {
    const put = () => this.call('PutLogEvents', { logStreamName, logEvents });
    const except = (type: string, error: unknown) => {
      if (!(error instanceof LogsRefusal && error.type === type)) throw error;
    };
    const reply = await put().catch(async (error: unknown) => {
      except('ResourceNotFoundException', error);
      await this.call('CreateLogStream', { logStreamName }).catch((next) =>
        except('ResourceAlreadyExistsException', next),
      );
      return put();
    });
    return !Put.parse(reply).rejectedLogEventsInfo;
  }

  private async call(action: string, input: object): Promise<unknown> {
    const [{ signPost }, region] = await Promise.all([import('../aws/sdk.ts'), this.region()]);
    const url = endpointOf('logs', region);
    const body = JSON.stringify({ logGroupName: this.name, ...input });
    const unsigned = { 'content-type': 'application/x-amz-json-1.1', 'x-amz-target': `Logs_20140328.${action}` };
    const headers = await signPost(this.aws.credentials, { service: 'logs', region }, url, { headers: unsigned, body });
    const reply = await send(url, { method: 'POST', headers, body, timeoutMs: CALL_TIMEOUT_MS });
    if (reply.status === 200) return jsonOf(reply.body);
    const fault = Fault.safeParse(jsonOf(reply.body)).data;
    throw new LogsRefusal(fault?.__type.split('#').at(-1) ?? `HTTP ${reply.status}`, fault?.message);
  }
}
