import type { AwsAccess } from '../aws/access.ts';
import type { Log } from '../log.ts';
import type { Settings } from '../settings/settings.ts';
import type { Shipper } from './shipper.ts';

type Allocations = ConstructorParameters<typeof Shipper>[1];

/** Nothing for an agent without the setting, which loads none of the shipper's code. Throws on settings that cannot work. */
export async function shipperFor(
  { cloudwatch_logs: wanted }: Settings['drover'],
  host: { aws: AwsAccess; region: (() => Promise<string>) | undefined; allocations: Allocations; log: Log },
): Promise<Shipper | undefined> {
  if (!wanted) return undefined;
  const { group, region: given } = wanted;
  const region = given ? async () => given : host.region;
  if (!region) throw new Error('bad settings in drover.cloudwatch_logs: without an ec2 block it needs a region');
  if (!host.aws.isAvailable)
    throw new Error('drover.cloudwatch_logs needs an ec2 block, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY');
  const [{ Shipper }, { LogGroup }] = await Promise.all([import('./shipper.ts'), import('./log-group.ts')]);
  return new Shipper(new LogGroup(group, region, host.aws), host.allocations, host.log);
}
