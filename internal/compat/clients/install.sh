#!/bin/bash
# Installs the real clients that the compatibility tests and benchmarks run, each once.
# Usage: install.sh [spark] [yarn] [flink] [rest]
# It needs a JDK 17 or 21, Maven, micromamba and Python 3.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
dir=${BOBBIN_COMPAT_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/bobbin-compat}
mkdir -p "$dir"
cd "$dir"

# conda takes one package's files, without the Python that it would bring along.
conda() {
	local name=$1 package=$2 folder=$3
	micromamba create -q -y -p "$PWD/$name.env" -c conda-forge --no-deps "$package" python=3.12 >/dev/null
	ln -sfn "$name.env/lib/python3.12/site-packages/$folder" "$name"
}

spark() { conda spark pyspark=4.1.2 pyspark; }
flink() { conda flink apache-flink-libraries=2.2.0 pyflink; }
yarn() {
	rm -rf yarn
	cp "$here/pom.xml" .
	mvn -q -B jar:jar shade:shade dependency:copy-dependencies -DoutputDirectory=yarn -DexcludeArtifactIds=hadoop-client-minicluster
}
rest() { python3 -m pip install -q --disable-pip-version-check --root-user-action=ignore --target rest yarn-api-client==1.0.3; }

for client; do
	[ -e "$client.done" ] && continue
	"$client"
	touch "$client.done"
done
