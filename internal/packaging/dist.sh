#!/bin/sh
# Usage, from the repository's root: dist.sh OUT VERSION ARCH...
# Writes a .tar.gz and a .deb for each architecture, and their sums.
set -eu
umask 022
mkdir -p "$1"
out=$(cd "$1" && pwd)
export VERSION="$2" CGO_ENABLED=0
shift 2

here=internal/packaging
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tree=$work/bobbin
nfpm=$(go tool -modfile=internal/tools/nfpm/go.mod -n nfpm)

mkdir -p "$tree/lib/systemd/system" "$tree/share/doc/bobbin/docs"
cp $here/*.service "$tree/lib/systemd/system"
cp $here/postinst $here/prerm $here/nfpm.yaml "$work"
cp ./*.md "$tree/share/doc/bobbin"
find docs -maxdepth 1 -type f -exec cp {} "$tree/share/doc/bobbin/docs" \;
go run -tags manual ./cmd/bobbin manual "$tree"
gzip -9n "$tree"/share/man/man1/*

for arch; do
	GOOS=linux GOARCH=$arch go build -trimpath -tags grpcnotrace -o "$tree/bin/bobbin" \
		-ldflags "-s -w -X github.com/bobbin-cluster/bobbin/internal/version.number=$VERSION" ./cmd/bobbin
	tar -C "$work" --owner=0 --group=0 --sort=name -czf "$out/bobbin_${VERSION}_linux_$arch.tar.gz" bobbin
	(cd "$work" && GOARCH=$arch "$nfpm" package --packager deb --target "$out/bobbin_${VERSION}_$arch.deb")
done
cd "$out"
sha256sum bobbin_"$VERSION"_* >SHA256SUMS
