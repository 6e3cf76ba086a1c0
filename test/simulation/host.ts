import type { ReadStore } from '../../src/agent/aws/secret-stores.ts';
import type { Transport } from '../../src/agent/deps.ts';
import type { RunSpec } from '../../src/agent/drivers/driver.ts';
import { NodeAgent } from '../../src/agent/node.ts';
import { Link } from '../../src/agent/sync/link.ts';
import type { Fingerprint } from '../../src/model/fingerprint.ts';
import { AGENT_ROUTES } from '../../src/protocol/sync.ts';
import { memoryDeps } from '../agent/memory-host.ts';
import type { Cloud } from './cloud/cloud.ts';
import { Programs } from './programs.ts';

export const ZONE_ATTRIBUTE = 'platform.aws.placement.availability-zone';
const MAX_SKEW_MS = 120_000;

type Reply = Awaited<ReturnType<Transport['post']>>;

interface Options {
  /** Told before each start and each signal, and of each error that the agent logs. */
  observer?: {
    starting?(host: Host, spec: RunSpec): void;
    killing?(host: Host, spec: RunSpec): void;
    agentFailed?(host: Host, message: string): void;
  };
  tamper?(reply: Reply): Reply;
  /** The host has no role, so it joins by token and beats through the gateway. */
  byToken?: boolean;
}

/** A fake machine that runs the real agent's logic. Its processes and its disk outlive the agent. */
export class Host {
  /** While it is `deaf`, requests arrive and replies do not. */
  network: 'up' | 'cut off' | 'deaf' | 'no gateway' | 'no table' = 'up';
  agent: NodeAgent | undefined;
  readonly name: string;
  readonly memory: number;
  readonly zone: string | undefined;
  readonly programs: Programs;
  readonly machine: ReturnType<typeof memoryDeps>;
  link: Link | undefined;
  /** Secrets Manager and Parameter Store, as the host reaches them. */
  readStore: ReadStore = () => Promise.reject(new Error('this host reaches no store'));
  /** Who IAM says that the host is. */
  readonly iam: { userArn: string; userId: string } | undefined;
  readonly instanceId: string;
  /** The host as EC2 sees it, if it can mount volumes. */
  readonly instance: ReturnType<Cloud['media']['launch']> | undefined;
  private isStarting = false;

  constructor(
    private readonly cloud: Cloud,
    fingerprint: Fingerprint,
    private readonly options: Options,
  ) {
    const { timeline, weather } = cloud;
    const { observer } = options;
    [this.name, this.memory] = [fingerprint.name, fingerprint.total.memory];
    const instanceId = `i-${weather.uuid().slice(-12)}`;
    const userArn = `arn:aws:sts::111111111111:assumed-role/fleet/${instanceId}`;
    this.iam = options.byToken ? undefined : { userArn, userId: `AROAFLEET:${instanceId}` };
    this.instanceId = instanceId;
    const { volumeHost } = fingerprint;
    this.instance = volumeHost && cloud.media.launch(instanceId, volumeHost.zone, volumeHost.maxAttachments);
    if (volumeHost && options.byToken) volumeHost.localInstance = instanceId;
    this.zone = fingerprint.attributes[ZONE_ATTRIBUTE];
    const clock = timeline.clock(weather.strikes('clockSkew') ? weather.between(-MAX_SKEW_MS, MAX_SKEW_MS) : 0);
    this.machine = memoryDeps({
      clock,
      random: weather,
      transport: { post: this.post, update: this.update },
      fingerprint,
      readStore: (request) => this.readStore(request),
    });
    const { deps, driver } = this.machine;
    deps.log = (level, message) => level === 'error' && observer?.agentFailed?.(this, message);
    this.programs = new Programs(driver, clock, weather, {
      starting: (spec) => observer?.starting?.(this, spec),
      killing: (spec) => observer?.killing?.(this, spec),
    });
    deps.host.probe = this.programs.probe;
  }

  get nodeId(): string | undefined {
    return this.link?.identity.nodeId;
  }

  get processes() {
    return this.machine.driver.live;
  }

  async startAgent(): Promise<void> {
    if (this.agent || this.isStarting || this.instance?.state === 'terminated') return;
    this.isStarting = true;
    this.link = await Link.open(this.machine.deps);
    this.agent = await NodeAgent.start(this.machine.deps, this.link);
    this.isStarting = false;
  }

  async killAgent(): Promise<void> {
    const { agent } = this;
    this.agent = undefined;
    await agent?.halt();
  }

  async terminate(): Promise<void> {
    await this.killAgent();
    for (const process of this.processes) process.exit(-1);
    if (this.instance) this.instance.state = 'terminated';
  }

  ring(): void {
    if (this.network === 'up' || this.network === 'no table') this.agent?.loop.nudge();
  }

  private readonly post: Transport['post'] = (route, body, { secret, timeoutMs }) => {
    const sent = JSON.parse(JSON.stringify(body));
    const iam = route === 'join' ? this.iam : undefined;
    return this.cross('gateway', timeoutMs, async () => {
      const reply = await this.cloud.request('POST', AGENT_ROUTES[iam ? 'joinByRole' : route], sent, secret, iam);
      return this.options.tamper?.(reply) ?? reply;
    });
  };

  private readonly update: Transport['update'] = ({ partition }, write, { nodeId, timeoutMs }) =>
    this.cross('table', timeoutMs, () => this.cloud.updateAs(this.iam?.userId ?? '', partition, nodeId, write));

  /** Makes a call over the host's network. */
  private cross<T>(to: 'gateway' | 'table', timeoutMs: number, call: () => Promise<T>): Promise<T> {
    const { timeline, weather } = this.cloud;
    const delay = () => (weather.strikes('lateSync') ? timeline.sleep(weather.span(200, 40_000)) : undefined);
    const isCut = () => this.network === 'cut off' || this.network === `no ${to}`;
    const exchange = async () => {
      await delay();
      const reply = await call();
      await delay();
      return reply;
    };
    return new Promise((resolve, reject) => {
      const cancel = timeline.after(timeoutMs, () => reject(new Error('no answer')));
      if (isCut()) return;
      if (weather.strikes('duplicate')) exchange().catch(() => {});
      exchange().then((reply) => {
        if (isCut() || this.network === 'deaf') return;
        cancel();
        resolve(reply);
      }, reject);
    });
  }
}
