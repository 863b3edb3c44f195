# Runs as root under systemd on cgroups v2: a container keeps its process and its limits while the node manager stops and starts.
trap '[ $? = 0 ] || journalctl --no-pager --output cat --lines 40' EXIT
await() { until "$@" >/dev/null 2>&1; do sleep 1; done; }
systemctl start systemd-journald
bobbin init --host 127.0.0.1
systemctl start bobbin-resourcemanager
await bobbin cluster status
bobbin cluster add node >/etc/bobbin/node.token
printf 'host: 127.0.0.1\ntrust: [admin]\nmemory: 4g\n' >>/etc/bobbin/nodemanager.yaml
systemctl start bobbin-nodemanager
await sh -c 'bobbin node list | grep RUNNING'
cd /tmp
bobbin run -- sh -c 'echo $$ >pid; exec sleep 6000' >/dev/null 2>&1 &
await test -s pid
container() {
	pid=$(cat pid)
	group=/sys/fs/cgroup$(cut -d: -f3 "/proc/$pid/cgroup")/..
	echo "$pid $group $(cat "$group/memory.max" "$group/cpu.max" "$group/pids.max")"
}
before=$(container)
if [ "$(systemctl --version | awk '{ print $2; exit }')" -ge 254 ]; then
	echo "$before" | grep /bobbin-nodemanager.service/
fi
systemctl restart bobbin-nodemanager
await sh -c '[ $(journalctl | grep -c "node manager started") = 2 ]'
[ "$(container)" = "$before" ]
systemctl stop bobbin-nodemanager
systemctl daemon-reload
systemctl restart bobbin-resourcemanager
[ "$(container)" = "$before" ]
systemctl start bobbin-nodemanager
await sh -c '[ $(journalctl | grep -c "node manager started") = 3 ]'
[ "$(container)" = "$before" ]
echo all passed
