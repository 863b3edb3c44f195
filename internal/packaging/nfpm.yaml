# dist.sh runs nfpm in a folder whose "bobbin" holds what the .tar.gz does.
name: bobbin
arch: ${GOARCH}
version: ${VERSION}
section: admin
maintainer: The Bobbin maintainers
description: |
  batch cluster in one binary
  Bobbin shares Linux machines between teams, and runs Go data jobs,
  command arrays and YARN applications on them.
depends: [passwd]
umask: 0o022
scripts:
  postinstall: postinst
  preremove: prerm
contents:
  - {src: bobbin/bin/bobbin, dst: /usr/bin/bobbin}
  - {src: bobbin/etc/bobbin/*, dst: /etc/bobbin/, type: config}
  - {src: bobbin/lib/systemd/system/*, dst: /lib/systemd/system/}
  - {src: bobbin/share, dst: /usr/share, type: tree}
