#!/bin/sh
# Usage: guest.sh DEB
# Boots this machine's systemd in a QEMU guest that has cgroups v2 alone, no disk and no network,
# and runs in-guest.sh there on the package's units.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root busybox=${BUSYBOX:-/bin/busybox}
units=$root/lib/systemd/system

dpkg -x "$1" "$root"
mkdir -p "$root/bin" "$root/dev" "$root/proc" "$root/sys" "$root/run" "$root/root" "$root/var"
mkdir -m 1777 "$root/tmp" "$root/var/tmp"
programs="$(ls /lib/systemd/systemd /lib/systemd/systemd-journald /lib/systemd/systemd-executor 2>/dev/null || true) /bin/systemctl /bin/journalctl"
# shellcheck disable=SC2046,SC2086
cp -L --parents $programs $(ldd $programs | grep -o '/[^ ]*\.so[^ ]*' | sort -u) "$root"
cp -P /lib/systemd/system/*.target /lib/systemd/system/systemd-journald.* "$units"
cp "$busybox" "$root/bin/busybox"
for applet in $("$busybox" --list); do [ -e "$root/bin/$applet" ] || ln -s busybox "$root/bin/$applet"; done
printf 'root:x:0:0::/root:/bin/sh\nbobbin:x:900:900::/:/bin/false\nnobody:x:65534:65534::/:/bin/false\n' >"$root/etc/passwd"
printf 'root:x:0:\nbobbin:x:900:\nnogroup:x:65534:\n' >"$root/etc/group"
cp "$(dirname "$0")/in-guest.sh" "$root"
printf '[Service]\nEnvironment=HOME=/root\nExecStart=/bin/sh -ex /in-guest.sh\nExecStopPost=/bin/poweroff -f\nStandardOutput=file:/dev/ttyS0\n' >"$units/test.service"
(cd "$root" && find . | "$busybox" cpio -o -H newc -R 0:0) >"$work/initrd"

qemu-system-x86_64 -accel tcg -smp 2 -m 2g -nodefaults -nic none -display none -serial stdio -no-reboot \
	-kernel "${KERNEL:-$(find /boot -name 'vmlinuz-*' | sort | tail -n 1)}" -initrd "$work/initrd" \
	-append 'console=ttyS0 loglevel=1 panic=-1 rdinit=/lib/systemd/systemd systemd.unit=test.service systemd.show_status=no' </dev/null | tee "$work/console"
grep -q '^all passed' "$work/console"
