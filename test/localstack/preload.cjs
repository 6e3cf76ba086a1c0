// Loaded into every Node process of a run against the emulator: its functions, the agents and the CLI.
const dns = require('node:dns');
const { appendFileSync } = require('node:fs');
const { ClientRequest } = require('node:http');
const { PassThrough } = require('node:stream');

// The emulator's addresses are under `.localhost`, which not every resolver knows.
const { lookup } = dns;
dns.lookup = (host, ...rest) => lookup(/(^|\.)localhost$/.test(host) ? '127.0.0.1' : host, ...rest);

// The emulator lacks the streaming half of Lambda's runtime, but it reads the format. So a stream arrives whole.
if (process.env.AWS_LAMBDA_FUNCTION_NAME) {
  globalThis.awslambda = {
    HttpResponseStream: {
      // As in Lambda, the status and headers wait for the first write, and are lost if there is none.
      from(stream, prelude) {
        const { write } = stream;
        stream.write = (...first) => {
          stream.write = write;
          stream.write(JSON.stringify(prelude) + '\0'.repeat(8));
          return stream.write(...first);
        };
        return stream;
      },
    },
    streamifyResponse: (handler) => async (event, context) => {
      const stream = new PassThrough();
      const [chunks] = await Promise.all([stream.toArray(), handler(event, stream, context)]);
      return Buffer.concat(chunks).toString();
    },
  };
}

/** The IAM actions, each with its resource, that AWS checks for one signed request. */
function checksOf(service, request, body) {
  const operation = request.getHeader('x-amz-target')?.split('.').at(-1);
  const input = operation && JSON.parse(body);
  const on = (action, resource) => [{ action: `${service}:${action}`, resource }];
  if (service === 'dynamodb') {
    const actions = {
      Put: 'PutItem',
      Update: 'UpdateItem',
      Delete: 'DeleteItem',
      ConditionCheck: 'ConditionCheckItem',
    };
    const table = ({ TableName, IndexName }) => `table/${TableName}${IndexName ? `/index/${IndexName}` : ''}`;
    if (input.RequestItems) return Object.keys(input.RequestItems).flatMap((name) => on(operation, `table/${name}`));
    if (!input.TransactItems) return on(operation, table(input));
    return input.TransactItems.flatMap(Object.entries).flatMap(([kind, item]) => on(actions[kind], table(item)));
  }
  if (service === 'sqs')
    return on(operation.replace(/Batch$/, ''), input.QueueName ?? input.QueueUrl.split('/').at(-1));
  if (service === 'secretsmanager') return on(operation, input.SecretId);
  if (service === 'events') return input.Entries.flatMap(({ EventBusName = 'default' }) => on(operation, EventBusName));
  if (service === 'logs') return on(operation, input.logGroupName);
  if (service === 'kms') return on(operation, input.KeyId);
  if (service === 'execute-api' && request.path.includes('/@connections/'))
    return on('ManageConnections', request.path.replace(/^\/(\w+)\/(@connections)\/.*/, `$1/${request.method}/$2/ID`));
  if (service === 'execute-api') return on('Invoke', `${request.method}${request.path}`);
  if (service === 's3') {
    const path = request.path.split('?')[0].replace(/^\/|\/$/g, '');
    const verb = { GET: 'Get', PUT: 'Put', DELETE: 'Delete' }[request.method];
    return on(path.includes('/') ? `${verb}Object` : 'ListBucket', path);
  }
  if (service === 'elasticfilesystem') {
    if (request.method === 'POST') return on('CreateAccessPoint', 'file-system/ID');
    if (request.method === 'DELETE') return on('DeleteAccessPoint', 'access-point/ID');
    return request.path.includes('/access-points')
      ? on('DescribeAccessPoints', 'access-point/ID')
      : on('DescribeFileSystems', 'file-system/ID');
  }
  const form = new URLSearchParams(String(body));
  if (service === 'ec2') {
    const action = form.get('Action');
    const named = { VolumeId: 'volume', InstanceId: 'instance', SnapshotId: 'snapshot' };
    const made = form.getAll('TagSpecification.1.ResourceType');
    const kinds = [...made, ...Object.keys(named).flatMap((key) => (form.has(key) ? named[key] : []))];
    if (action.startsWith('Describe')) return on(action, '*');
    return [
      ...kinds.flatMap((kind) => on(action, `${kind}/ID`)),
      ...made.flatMap((kind) => on('CreateTags', `${kind}/ID`)),
    ];
  }
  return on(form.get('Action'), form.get('AutoScalingGroupName'));
}

// Emulators do not enforce IAM, so calls are written down, to be checked against the policies afterwards.
const caller = process.env.AWS_LAMBDA_FUNCTION_NAME ?? (process.argv[1]?.endsWith('/agent.js') && 'agent');
if (caller && process.env.DROVER_TEST_CALLS) {
  const seen = new Set();
  const { end } = ClientRequest.prototype;
  ClientRequest.prototype.end = function (body, ...rest) {
    const service = /Credential=(?:[^/]*\/){3}([^/]+)\//.exec(this.getHeader('authorization') ?? '')?.[1];
    for (const check of service ? checksOf(service, this, body instanceof Uint8Array ? Buffer.from(body) : body) : []) {
      const line = `${JSON.stringify({ caller, ...check })}\n`;
      if (!seen.has(line)) appendFileSync(process.env.DROVER_TEST_CALLS, line);
      seen.add(line);
    }
    return end.call(this, body, ...rest);
  };
}
