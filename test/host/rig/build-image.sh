#!/bin/bash
# Builds the guest's kernel and disk in DIRECTORY, from the Debian sources of this machine and the Node binary NODE.
# The disk holds packages and the test's way in, and nothing of Drover.
set -euo pipefail
readonly DIRECTORY=$1 NODE=$2
readonly TREE=$DIRECTORY/tree
readonly PACKAGES=(
  # What Amazon Linux has from the start.
  systemd-sysv libpam-systemd dbus kmod iproute2 procps curl sudo
  # What the user data asks for. stand-ins/dnf holds it to this list.
  docker.io amazon-ecr-credential-helper bubblewrap git unzip xz-utils nftables e2fsprogs xfsprogs
  # The command port, and the tests' container image.
  busybox-static
)
# shellcheck source=/dev/null
suite=$(. /etc/os-release && echo "$VERSION_CODENAME")
sources=()
for file in /etc/apt/sources.list /etc/apt/sources.list.d/debian.sources; do [[ ! -s $file ]] || sources+=("$file"); done

cd "$DIRECTORY"
apt-config dump --no-empty Acquire::{http,https,Check-Valid-Until,Check-Date} >apt.conf
# The cloud kernel has NVMe and ext4 built in, so it needs no initramfs. It is unpacked, and not installed.
# shellcheck disable=SC2016  # The hook's own shell expands these.
mmdebstrap --variant=apt --include="${PACKAGES[*]}" --aptopt="$PWD/apt.conf" --aptopt='Acquire::Languages "none"' \
  --dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/'{doc,locale}'/*' \
  --customize-hook='export APT_CONFIG=$MMDEBSTRAP_APT_CONFIG
    apt-get download -qq $(apt-cache depends linux-image-cloud-amd64 | grep -o "linux-image-[0-9].*")' \
  "$suite" "$TREE" "${sources[@]}"
rm apt.conf "$TREE/etc/apt/apt.conf.d/99mmdebstrap"

dpkg -x linux-image-*.deb unpacked
mv unpacked/boot/vmlinuz-* kernel
find unpacked -type d -path '*/lib/modules' -prune -exec cp -a {} "$TREE/usr/lib/" \;
chroot "$TREE" depmod "$(ls "$TREE/usr/lib/modules")"

install -D "$NODE" "$TREE/opt/node/bin/node"
ldd "$NODE" | awk '$3 ~ /^\// && $3 !~ /^(\/usr)?\/lib/ { print $3 }' | xargs -r install -D -t "$TREE/opt/node/lib"

# Debian starts what it installs. Amazon Linux leaves that to the user data.
chroot "$TREE" systemctl disable docker.service docker.socket containerd.service
chroot "$TREE" systemctl mask getty.target timers.target e2scrub_reap.service
echo guest >"$TREE/etc/hostname"
echo '127.0.0.1 localhost guest' >"$TREE/etc/hosts"
: >"$TREE/etc/resolv.conf"

# Reads a script from a connection, runs it, and replies with its exit code, the size of its stdout, stdout and stderr.
install /dev/stdin "$TREE/usr/local/sbin/run-command" <<'SCRIPT'
#!/bin/busybox sh
file=/run/commands/$$
cat >$file
/bin/bash -eo pipefail $file >$file.out 2>$file.err </dev/null
echo $? $(wc -c <$file.out)
cat $file.out $file.err
rm $file $file.out $file.err
SCRIPT
cat >"$TREE/etc/systemd/system/link.service" <<'UNIT'
[Unit]
Description=The link to the test, and its command port
Before=network-online.target

[Service]
User=root
RuntimeDirectory=commands
RuntimeDirectoryMode=0700
ExecStartPre=/bin/sh -ec 'modprobe -a virtio_pci virtio_net; ip address add 10.0.0.2/24 dev eth0; ip link set eth0 up; ip route add default via 10.0.0.1'
ExecStart=/bin/busybox nc -ll -p 7000 -e /usr/local/sbin/run-command

[Install]
WantedBy=multi-user.target
UNIT
chroot "$TREE" systemctl enable link.service

mke2fs -q -t ext4 -E lazy_itable_init=0 -d "$TREE" disk 8G
rm -rf --one-file-system "$TREE" unpacked linux-image-*.deb
