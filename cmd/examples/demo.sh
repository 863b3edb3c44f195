#!/bin/sh
# demo.sh BIN SOURCES: counts the words of the Go files under SOURCES, in cluster mode, on
# three resource managers and two nodes that exist for this run only.
set -eu
bobbin=$1/bobbin wordcount=$1/examples/wordcount sources=$2

dir=$(mktemp -d "${TMPDIR:-/tmp}/bobbin-demo.XXXXXX")
trap '"$bobbin" dev down --dir "$dir/cluster" || :; rm -rf "$dir"' EXIT
trap 'exit 130' INT TERM HUP
export BOBBIN_PROFILE="$dir/cluster/profile.yaml"

show() {
	printf '\n$ %s\n' "$*"
	"$@"
}

show "$bobbin" dev up --dir "$dir/cluster" --managers 3 --nodes 2
show "$bobbin" submit --master yarn --deploy-mode cluster --num-executors 2 "$wordcount" "$sources/**/*.go" "$dir/counts"
show "$bobbin" app list

printf '\nThe commonest of %d different words:\n' "$(cat "$dir"/counts/part-* | wc -l)"
cat "$dir"/counts/part-* | LC_ALL=C awk -F '\t' '$2 > 100 { printf "%9d  %s\n", $2, $1 }' | LC_ALL=C sort -rn | sed -n 1,10p
