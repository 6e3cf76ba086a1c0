import { DYNAMIC_PORTS } from '../src/model/port-ranges.ts';

const PACKAGES = [
  'nodejs24',
  'docker',
  'amazon-ecr-credential-helper',
  'bubblewrap',
  'util-linux',
  'nftables',
  'git-core',
  'unzip',
  'xz',
  'e2fsprogs',
  'xfsprogs',
  'amazon-efs-utils',
];

/** For Amazon Linux 2023. `settings` is JSON on one line, which therefore cannot end its here-document. */
export const bootScript = ({
  agentUrl,
  region,
  settings,
  java,
}: {
  agentUrl: string;
  region: string;
  settings: string;
  java?: number | undefined;
}) => `#!/bin/bash
set -euo pipefail

# Auto Scaling would count a host without an agent as healthy for ever. One that is off, it replaces.
trap 'shutdown -P +5 "The Drover agent could not be installed"' EXIT

# Keeps the kernel from lending a task's port to an outgoing connection.
echo 'net.ipv4.ip_local_reserved_ports = ${DYNAMIC_PORTS.join('-')}' > /etc/sysctl.d/90-drover.conf
sysctl --load /etc/sysctl.d/90-drover.conf

# At first boot another process may hold the package database, and a new role may not be known yet.
retry() {
  for _ in 1 2 3 4 5; do
    "$@" && return
    sleep 10
  done
  "$@"
}
retry dnf install -y ${PACKAGES.join(' ')}${java ? ` java-${java}-amazon-corretto-headless` : ''}
install -d -m 0755 /opt/drover
retry aws s3 cp --only-show-errors --region '${region}' '${agentUrl}' /opt/drover/agent.mjs

# Containers outlive a restart or an upgrade of Docker.
install -d -m 0755 /etc/docker
echo '{"live-restore": true}' > /etc/docker/daemon.json

install -d -m 0700 /etc/drover
cat > /etc/drover/agent.json <<'SETTINGS'
${settings}
SETTINGS

cat > /etc/systemd/system/drover-agent.service <<'UNIT'
[Unit]
Description=Drover agent
Wants=network-online.target docker.service
After=network-online.target docker.service
StartLimitIntervalSec=0

[Service]
ExecStart=/usr/bin/node-24 /opt/drover/agent.mjs --config /etc/drover/agent.json --data-dir /var/lib/drover
# Sets HOME, which Git and Docker's credential helpers need.
User=root
Restart=always
RestartSec=2
# Tasks outlive the agent: neither its restart nor the death of one of them for want of memory may end the others.
KillMode=process
OOMPolicy=continue
LimitNOFILE=1048576
TasksMax=infinity

[Install]
WantedBy=multi-user.target
UNIT

# At shutdown the agent stops before the containers, so that it takes no container's exit for finished work.
install -d -m 0755 /etc/systemd/system/docker-.scope.d
cat > /etc/systemd/system/docker-.scope.d/drover.conf <<'ORDER'
[Unit]
Before=drover-agent.service
ORDER

systemctl daemon-reload
systemctl enable --now docker.service drover-agent.service
trap - EXIT
`;
