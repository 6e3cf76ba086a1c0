import { readFileSync } from 'node:fs';
import { shell } from './guest.ts';
import { ACCESS_KEY, IMAGE, INSTANCE_ID, REGION, ROLE, ZONE } from './names.ts';

const put = (path: string, contents: string, mode = '0755') =>
  `base64 -d <<<'${Buffer.from(contents).toString('base64')}' | install -D -m ${mode} /dev/stdin ${path}`;

const standIn = (name: string) => readFileSync(new URL(`../stand-ins/${name}`, import.meta.url), 'utf8');

const METADATA = {
  'instance-id': INSTANCE_ID,
  'instance-type': 't3.medium',
  'placement/availability-zone': ZONE,
  'placement/region': REGION,
  'iam/security-credentials/': ROLE,
  [`iam/security-credentials/${ROLE}`]: JSON.stringify({
    AccessKeyId: ACCESS_KEY,
    SecretAccessKey: 'dummy',
    Token: 'session',
    Expiration: '2999-01-01T00:00:00Z',
  }),
};

/** Gives a new guest what EC2 would, and runs the user data once as root, as cloud-init does. */
export async function provision(userData: string): Promise<void> {
  const entries = Object.entries(METADATA).map((entry) => entry.join(' '));
  await shell(`
    ${put('/usr/local/bin/dnf', standIn('dnf'))}
    ${put('/usr/local/bin/aws', standIn('aws'))}
    ${put('/sbin/mount.efs', standIn('mount.efs'))}
    ${put('/opt/metadata/server.pl', standIn('metadata.pl'))}
    ${put('/opt/metadata/entries', entries.join('\n'))}
    ${put('/etc/systemd/system/metadata.service', standIn('metadata.service'), '0644')}
    ${put('/root/user-data', userData)}
    # Each reload of systemd takes seconds. Enabling a unit causes one, and a SysV script for it two more.
    ln -s ../metadata.service /etc/systemd/system/multi-user.target.wants/
    rm /etc/init.d/*
    systemctl start metadata.service`);
  // User data that fails has the host power off later.
  await shell('/root/user-data; test ! -e /run/systemd/shutdown/scheduled');
  // The container keeps the agent from collecting an image that it could not pull again.
  await shell(`
    install -D /bin/busybox /root/image/bin/busybox
    chroot /root/image /bin/busybox --install -s /bin
    tar -C /root/image -c . | docker import - ${IMAGE}
    docker create ${IMAGE} true
    sync`);
}
