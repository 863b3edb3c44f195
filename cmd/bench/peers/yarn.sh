#!/usr/bin/env bash
# Hadoop YARN, which listens on every interface, in a network namespace that has only loopback.
. "$(dirname "$0")/common.sh"
needs java unshare ip
cd "$HERE/../../.."
internal/compat/isolate.sh bin/bench hadoop-yarn | sed 's/^bobbin\.//'
