#!/bin/sh
# Usage: boot.sh NAME SCRATCH CGROUP...
# Boots this machine's systemd as a host of its own: in new namespaces, in the given cgroups, with
# private changes to its files, and with no unit that could reach the kernel's settings or a device.
set -eu
name=$1 scratch=$2
if [ $$ != 1 ]; then
	exec unshare --pid --fork --kill-child --mount-proc --net --uts --ipc "$0" "$@"
elif [ $# -gt 2 ]; then
	shift 2
	for group; do echo 0 >"$group/cgroup.procs"; done
	exec unshare --cgroup "$0" "$name" "$scratch"
fi

cgroups=$(grep ' cgroup2\? ' /proc/mounts)
mount -t tmpfs tmpfs "$scratch"
cd "$scratch"

mkdir dev dev/shm dev/pts
for device in null zero full random urandom tty; do
	touch dev/$device
	mount --bind /dev/$device dev/$device
done
mount --no-canonicalize --rbind dev /dev

for dir in etc usr var tmp; do
	mkdir $dir $dir.work
	chmod --reference /$dir $dir
	mount -t overlay overlay -o "lowerdir=/$dir,upperdir=$dir,workdir=$dir.work" /$dir
done
mount -t tmpfs -o mode=755 tmpfs /run

mount --bind -o ro /proc/sys /proc/sys
mount -t sysfs -o ro sysfs /sys
mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
# Mounted again in here, each hierarchy has the given cgroup for its root.
echo "$cgroups" | while read -r _ path type options _; do
	mkdir -p "$path"
	mount -t "$type" -o "$options" "$type" "$path"
done

mkdir units
cp -P /lib/systemd/system/*.target /lib/systemd/system/systemd-journald.* /lib/systemd/system/systemd-journald-dev-log.socket units
mount --no-canonicalize --bind units /lib/systemd/system
for dir in /etc/systemd/system /lib/systemd/system-generators /etc/dpkg/dpkg.cfg.d; do # An image's dpkg may leave man pages out.
	mount -t tmpfs -o mode=755 tmpfs $dir
done

for file in hostname machine-id; do
	: >$file
	touch /etc/$file
	mount --no-canonicalize --bind $file /etc/$file
done
echo "$name" >/etc/hostname
hostname "$name"
systemd-id128 new >/etc/machine-id
mkdir "$HOME"
sed -i "/^root:/s|:/root:|:$HOME:|" /etc/passwd
rm -f /var/lib/man-db/auto-update

cd /
exec setpriv --bounding-set -sys_module,-sys_time,-sys_boot,-sys_rawio,-mknod,-syslog,-audit_control,-audit_read \
	env -i container=test /lib/systemd/systemd --unit multi-user.target
