#!/usr/bin/env bash
# GNU parallel: 10,000 x /bin/true on 2 slots.
. "$(dirname "$0")/common.sh"
conda_env parallel parallel
export PARALLEL_HOME=$WORK

start=$EPOCHREALTIME
seq 10000 | parallel -j2 /bin/true
report parallel.rate "$(since "$start" | awk '{ printf "%.0f", 10000 / $1 }')" tasks/s
