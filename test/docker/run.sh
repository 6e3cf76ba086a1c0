#!/bin/sh
# Runs these tests in network, mount and PID namespaces of their own. So their engines can reach neither the host's
# engine nor any network, and no process outlives them.
set -eu
[ "$(id -u)" = 0 ] || { echo 'test:docker must run as root' >&2; exit 1; }
for program in dockerd docker-registry busybox bwrap iptables ip openssl bzip2 xz zstd java javac jar; do
  command -v "$program" >/dev/null || { echo "test:docker needs $program; see docs/drivers.md" >&2; exit 1; }
done

# The cluster's tests mostly wait, so they run beside the rest.
if [ $# = 0 ]; then
  sh "$0" cluster.test &
  cluster=$!
  sh "$0" --exclude '**/cluster.test.ts' &
  rest=$!
  trap 'kill -KILL "$cluster" "$rest"; exit 130' INT TERM
  status=0
  wait "$cluster" || status=$?
  wait "$rest" || status=$?
  exit "$status"
fi

exec unshare --net --mount --pid --fork --kill-child --mount-proc sh -ec '
  ip link set lo up
  mount -t tmpfs tmpfs /run
  [ ! -d /etc/docker ] || mount -t tmpfs tmpfs /etc/docker
  DROVER_TEST_NAMESPACES=1 node node_modules/vitest/vitest.mjs run --config test/docker/vitest.config.ts "$@"
  exit' sh "$@"
