# A cluster on a disk, whose machine reboots under a running application.
until test -b /dev/nvme0n1; do sleep 1; done
mkdir /disk
mount -t ext4 /dev/nvme0n1 /disk || { mke2fs -q /dev/nvme0n1 && mount -t ext4 /dev/nvme0n1 /disk; }
cd /disk
export BOBBIN_PROFILE=/disk/cluster/profile.yaml
bobbin dev up --dir cluster --managers 1 --nodes 1
bobbin node list | grep 'cgroups v2'

if ! test -e application; then
	bobbin run --deploy-mode cluster --detach -- sh -c 'test -e /disk/began && exit; touch /disk/began; sleep 600' >application
	until test -e began; do sleep 1; done
	sync
	reboot -f
fi

bobbin app wait "$(cat application)"
bobbin app status "$(cat application)" -o json | grep 'node node1 rebooted'
bobbin dev down --dir cluster
test -z "$(find /sys/fs/cgroup -name 'bobbin-*'; find cluster/node1/work -name 'container_*')"
