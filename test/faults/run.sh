#!/bin/sh
# Runs the suite in user, network and mount namespaces of its own, where it may set the kernel's port range, add
# addresses and mount without being root on the host, and without changing the host.
set -eu
DROVER_TEST_HOST_NETWORK=$(readlink /proc/self/ns/net)
DROVER_TEST_HOST_MOUNTS=$(readlink /proc/self/ns/mnt)
export DROVER_TEST_HOST_NETWORK DROVER_TEST_HOST_MOUNTS
exec unshare --user --map-root-user --net --mount sh -c \
  'ip link set lo up && exec npx vitest run --config test/faults/vitest.config.ts "$@"' sh "$@"
