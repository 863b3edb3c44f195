#!/usr/bin/env bash
# Usage: plain.sh JOB    The job as plain Go, on the inputs in $DATA_DIR.
. "$(dirname "$0")/common.sh"
go build -o "$WORK/plain" "$HERE/plain.go"
"$WORK/plain" "$1" "$DATA_DIR"
