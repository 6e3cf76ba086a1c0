import { type Command, InvalidArgumentError, Option } from '@commander-js/extra-typings';
import { MILLISECOND, SECOND } from '../../model/job/duration.ts';
import { duration, wholeNumber } from '../arguments.ts';
import { balancerFlag, port } from '../balancer-flag.ts';
import { local } from '../declare.ts';

function oneFile(path: string, earlier: string | undefined): string {
  if (earlier === undefined) return path;
  throw new InvalidArgumentError('Give one file. For a node with other settings, run `drover agent` beside it.');
}

export function register(dev: Command): void {
  local(dev, {
    details:
      'The control plane and its nodes run in this process, on loopback. Without --acl it serves only you, root and its own tasks. Ctrl-C stops every task.',
    examples: [
      'dev',
      'dev --nodes 3 --data-dir ./cluster',
      'dev --config examples/dev-agent.hcl',
      'dev --nodes 0 --acl',
      'dev --balancer web,port=8080 --dns 8600',
    ],
  })
    .option('--port <port>', "the API's port; 0 for any free one", wholeNumber, 4646)
    .option('--data-dir <dir>', 'keep the cluster here, to find it again at the next start')
    .option('--nodes <count>', 'how many nodes to run; 0 for the control plane alone', wholeNumber, 1)
    .option('--config <file>', "an agent's settings, for every node: host volumes, meta, a pool", oneFile)
    .addOption(
      new Option('--heartbeat-ttl <duration>', 'how long a silent node stays up')
        .argParser(duration)
        .default(30 * SECOND, '30s'),
    )
    .option('--acl', 'require tokens, and say where the management token is')
    .option('--audit-days <days>', 'how long the audit is kept; by default as last set, or 90', wholeNumber)
    .option(
      '--balancer <service,key=value>',
      'run a load balancer for a service; keys: port, namespace, job, protocol, check, drain, canaries',
      balancerFlag,
    )
    .option('--dns <port>', 'answer DNS queries for SERVICE.NAMESPACE.drover.internal; 0 for any free port', port)
    .option('--lambda-concurrency <count>', 'act as an AWS account that runs so many functions at once', wholeNumber)
    .option('--no-function-url', 'act as a cluster that was deployed without a function URL')
    .option('--no-front', 'serve the bare API, as AWS does; the two flags above imply it')
    .action(async ({ heartbeatTtl, acl = false, balancer: balancers, ...options }) => {
      const { runDev } = await import('../../dev/run.ts');
      const front = options.front && options.functionUrl && options.lambdaConcurrency === undefined;
      await runDev({ ...options, front, acl, balancers, leaseMs: heartbeatTtl / MILLISECOND });
      // Whatever an agent or the platform still has pending must not keep the process alive.
      process.exit();
    });
}
