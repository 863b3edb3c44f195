#!/bin/sh
# Runs a command in a network namespace of its own, which has loopback alone. Flink listens on
# every interface whatever it is told, and a real YARN runs anything that anyone sends it.
set -eu
[ "$(id -u)" = 0 ] || user='--map-current-user --keep-caps'
# shellcheck disable=SC2086,SC2016
exec unshare --net ${user:-} sh -c 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"' sh "$@"
