import { serve } from '../agent/real-node.ts';

const DAY = 24 * 3_600_000;

/** What is wrong with a batch, by the reference for PutLogEvents. */
function faultOf(events) {
  const sizes = events.map(({ message }) => Buffer.byteLength(message) + 26);
  if (events.length === 0 || events.length > 10_000) return 'too few or too many events';
  if (sizes.reduce((a, b) => a + b) > 1_048_576) return 'the batch is too large';
  if (sizes.includes(26)) return 'a message is empty';
  if (events.some(({ timestamp }, n) => !Number.isInteger(timestamp) || timestamp < events[n - 1]?.timestamp))
    return 'the events are not in order';
  return events.at(-1).timestamp - events[0].timestamp > DAY ? 'the batch spans over a day' : undefined;
}

/** CloudWatch Logs with one group, `tasks`. `env` aims an agent at it. */
export async function strictCloudWatch() {
  const cloudWatch = { streams: new Map(), refusal: undefined, refusedStream: undefined, env: {} };
  function answer({ headers }, { logGroupName, logStreamName: name, logEvents }) {
    const refuse = (__type, message = '') => [400, { __type, message }];
    if (!/Credential=test\/\d+\/us-east-1\/logs\//.test(headers.authorization))
      return refuse('InvalidSignatureException');
    if (cloudWatch.refusal) return refuse(cloudWatch.refusal);
    if (logGroupName !== 'tasks') return refuse('ResourceNotFoundException', 'The specified log group does not exist.');
    if (!/^[^:*]{1,512}$/.test(name) || name === cloudWatch.refusedStream)
      return refuse('InvalidParameterException', 'bad name');
    const stream = cloudWatch.streams.get(name);
    if (headers['x-amz-target'] === 'Logs_20140328.CreateLogStream') {
      cloudWatch.streams.set(name, stream ?? []);
      return stream ? refuse('ResourceAlreadyExistsException') : [200, {}];
    }
    if (!stream) return refuse('ResourceNotFoundException', 'The specified log stream does not exist.');
    if (faultOf(logEvents)) return refuse('InvalidParameterException', faultOf(logEvents));
    const taken = logEvents.filter(({ timestamp }) => timestamp > Date.now() - 14 * DAY);
    stream.push(...taken);
    const tooOld = logEvents.length - taken.length;
    return [200, tooOld > 0 ? { rejectedLogEventsInfo: { tooOldLogEventEndIndex: tooOld } } : {}];
  }
  const { url } = await serve((request, body, response) => {
    const [status, reply] = answer(request, JSON.parse(body));
    response.writeHead(status).end(JSON.stringify(reply));
  });
  cloudWatch.env = { AWS_ENDPOINT_URL_CLOUDWATCH_LOGS: url, AWS_ACCESS_KEY_ID: 'test', AWS_SECRET_ACCESS_KEY: 'test' };
  return cloudWatch;
}
