//go:build packaged

package packaging

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

var (
	managers = []string{"m1", "m2", "m3"}
	nodes    = []string{"n1", "n2", "n3"}
	all      = slices.Concat(managers, nodes)
)

func TestDeployByTheManual(t *testing.T) {
	pi := testcluster.Example(t, "pi")
	hosts := newNetwork(t, append(slices.Clone(all), "m4")...)
	m1 := hosts["m1"]
	output := follow(t, hosts, "deploying.md", "On several machines")
	if !regexp.MustCompile(`(?m)^n[123]$`).MatchString(output) {
		t.Error("no task printed its node's name")
	}
	awaitHealth(m1)
	m1.run("systemd-analyze verify /lib/systemd/system/bobbin-*.service")
	follow(t, hosts, "security.md", "Users")
	m1.run("id prometheus || useradd --system prometheus") // Its package would.
	follow(t, hosts, "monitoring.md", "Prometheus")
	p := startPrometheus(m1)
	p.await(`count(up{role="manager"} == 1) == 3 and count(up{role="node"} == 1) == 3 and count(up) == 6`)

	for _, mode := range modes {
		m1.spawn("cd /tmp; bobbin run --name nap --deploy-mode " + mode + " -- sleep 6000")
	}
	p.await(`count(up{role="driver"} == 1) == 2 and count(bobbin_driver_running_tasks == 1) == 2`)
	naps := napping(hosts)
	if t.Log(naps); len(delegated.FindAllString(naps, -1)) != 2 {
		t.Error("the containers are not in the node managers' cgroups")
	}

	if apps := follow(t, hosts, "web.md", "The REST API"); strings.Count(apps, `"name":"nap"`) != 2 {
		t.Errorf("curl got %s", apps)
	}

	stop := keepBusy(m1, pi)
	hosts["n3"].run(`echo 'host: "fd77::6"' >>/etc/bobbin/nodemanager.yaml`) // Its certificate must follow.
	for _, name := range all {
		awaitMoreJobs(m1)
		hosts[name].run("systemctl restart " + unitOf(name))
		hosts[name].awaitStarts(2)
		awaitHealth(m1)
	}
	if after := napping(hosts); after != naps {
		t.Errorf("the restarts changed the containers to\n%s", after)
	}
	p.await(`count(up{role!="driver"} == 1) == 6 and count(up{role="driver"}) >= 2 and min(up) == 1`)
	p.await(`sum(bobbin_nodes{state="running"}) == 3 and sum(bobbin_cluster_capacity_cores) == sum(bobbin_nodemanager_capacity_cores)`)
	p.await(`sum(bobbin_drivers_tasks_total{outcome="succeeded"}) > 0`)
	p.checkDashboard()
	t.Log(m1.run("bobbin top; bobbin doctor"))
	stop()
	if firing := p.query(`ALERTS{alertstate="firing",alertname!~"BobbinDiskLow|BobbinLeaderChurn"}`); len(firing) > 0 {
		t.Errorf("a rolling restart set off %s", firing)
	}

	checkUnits(hosts["m3"], hosts["n1"])
	awaitHealth(m1)

	hosts["n2"].run("systemctl stop bobbin-nodemanager")
	p.await(`ALERTS{alertname="BobbinNodeLost",alertstate="firing"}`)
	hosts["m2"].run("systemctl stop bobbin-resourcemanager")
	hosts["m3"].run("systemctl stop bobbin-resourcemanager")
	p.await(`ALERTS{alertname="BobbinNoQuorum",alertstate="firing",job="bobbin"}`)
	if result := m1.try("bobbin doctor"); result.Code != 1 || !strings.Contains(result.Stdout, "m2:7710 does not answer") {
		t.Errorf("doctor, without a quorum: %s", result)
	}
	repair(t, hosts)
}

// repair begins with m1 alone of three managers.
func repair(t *testing.T, hosts map[string]*host) {
	m1, m4 := hosts["m1"], hosts["m4"]
	follow(t, hosts, "deploying.md", "After a lost quorum")
	m1.await("bobbin cluster add manager >manager.token")
	for _, name := range []string{"m2", "m3"} {
		hosts[name].run("rm -r /var/lib/bobbin/manager; scp m1:manager.token /etc/bobbin/; systemctl start bobbin-resourcemanager")
	}
	m1.await("bobbin cluster status | grep 'Voters up: 3 of 3'")

	follow(t, hosts, "deploying.md", "Replacing a manager")
	hosts["m3"].await("systemctl show --value -p ActiveState bobbin-resourcemanager | grep -x -e failed -e inactive")

	follow(t, hosts, "deploying.md", "Backup and restore")
	m4.run("scp m1:.config/bobbin/profile.yaml .; sed -i '/- m[23]:/d; s/m1:/m4:/' profile.yaml")
	m4.await("bobbin --profile profile.yaml cluster status | grep 'm4 *leader' && bobbin --profile profile.yaml app list | grep ' pi '")
}

// delegated matches a container's cgroup. On v2, systemd before 254 cannot keep it within the unit.
var delegated = regexp.MustCompile(`(/bobbin-nodemanager\.service|0::/system\.slice)/bobbin-n\d-\w+/container_`)

// napping lists the sleeping tasks: their hosts, process ids, accounts and cgroups.
func napping(hosts map[string]*host) (list string) {
	for _, name := range nodes {
		list += hosts[name].run(`for pid in $(pgrep -f '^sleep 6000'); do
			echo $(hostname) $pid $(stat -c %U /proc/$pid) $(grep :memory: /proc/$pid/cgroup || cat /proc/$pid/cgroup)
		done`)
	}
	return list
}

// checkUnits tries what the units and the package's scripts promise beyond a start and a restart.
func checkUnits(manager, node *host) {
	manager.run(`[ "$(stat -c %U /proc/$(systemctl show --value -p MainPID bobbin-resourcemanager))" = bobbin ]`)
	for _, h := range []*host{manager, node} {
		unit := unitOf(h.name)
		settings, mainPid := "/etc/bobbin/"+strings.TrimPrefix(unit, "bobbin-")+".yaml", "systemctl show --value -p MainPID "+unit

		h.run("kill -9 $(" + mainPid + ")")
		h.awaitStarts(3)

		if before, after := h.run(mainPid), h.run("dpkg -i bobbin_*.deb >&2; "+mainPid); before != after {
			h.t.Errorf("an upgrade restarted %s", unit)
		}

		h.run("echo 'memroy: 1g' >>" + settings + "; systemctl restart " + unit + " || true")
		h.await("systemctl is-failed " + unit + " && journalctl -u " + unit + " | grep 'unknown key'")
		h.run("sed -i /memroy/d " + settings + "; systemctl start " + unit)
		h.awaitStarts(4)

		h.run("dpkg --remove bobbin; [ $(" + mainPid + ") = 0 ]; ls /var/lib/bobbin/*/*; dpkg -i bobbin_*.deb; systemctl enable --now " + unit)
		h.awaitStarts(5)
	}
}

func unitOf(name string) string {
	if slices.Contains(managers, name) {
		return "bobbin-resourcemanager"
	}
	return "bobbin-nodemanager"
}

var prompted = regexp.MustCompile(`(?m)^    (all|(?:[mn]\d ?)+)# ((?:.*\|\n)*.*)$`)

// follow runs the commands of a page's section, each on the hosts that its prompt names.
func follow(t *testing.T, hosts map[string]*host, page, heading string) (output string) {
	_, section, _ := strings.Cut(readFile(t, filepath.Join("../../docs", page)), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	commands := prompted.FindAllStringSubmatch(section, -1)
	if len(commands) == 0 {
		t.Fatalf("%s has no command under %q", page, heading)
	}
	for _, match := range commands {
		names, command := strings.Fields(match[1]), match[2]
		if match[1] == "all" {
			names = all
		}
		if strings.HasPrefix(command, "bobbin doctor") {
			awaitHealth(hosts["m1"]) // A person takes longer to change terminals than a daemon to start.
		}
		for _, name := range names {
			output += hosts[name].run(command)
		}
	}
	return output
}

func (h *host) awaitStarts(times int) {
	h.t.Helper()
	h.await(fmt.Sprintf("[ $(journalctl -u 'bobbin-*' | grep -c 'manager started') = %d ]", times))
}

func awaitHealth(h *host) {
	h.t.Helper()
	var last string
	defer func() {
		if h.t.Failed() {
			h.t.Log(last)
		}
	}()
	testcluster.Eventually(h.t, "three managers and three nodes are well", func() bool {
		last = h.try("bobbin doctor").Stdout
		return regexp.MustCompile(`(?s)ok +managers +3 up.*ok +nodes +3 running.*ok +network`).MatchString(last)
	})
}

func tail(p *testcluster.Process) string {
	output := p.Stderr()
	return output[max(0, len(output)-2000):]
}

var modes = []string{"client", "cluster"}

// keepBusy runs one job after another in each mode. Each must give the answer of a local run, at its first attempt.
func keepBusy(h *host, pi string) (stop func()) {
	want := h.run("bobbin submit --master local " + pi + " 40")
	var loops []*testcluster.Process
	for _, mode := range modes {
		loops = append(loops, h.spawn(fmt.Sprintf(
			`until [ -e stop ]; do bobbin submit --deploy-mode %s --num-executors 2 %s 40 >>%[1]s.out || { touch failed; exit 1; }; done`, mode, pi)))
	}
	h.t.Cleanup(func() {
		for _, loop := range loops {
			if h.t.Failed() {
				h.t.Log(tail(loop))
			}
		}
	})
	return func() {
		h.run("touch stop")
		for i, loop := range loops {
			result := loop.Wait()
			if answers := h.run("cat " + modes[i] + ".out"); result.Code != 0 || strings.ReplaceAll(answers, want, "") != "" {
				h.t.Errorf("in %s mode, the answers were\n%s%s", modes[i], answers, result)
			}
		}
		var apps []struct {
			ID, State string
			Attempts  []json.RawMessage
		}
		must(h.t, json.Unmarshal([]byte(h.run("bobbin app list -o json")), &apps))
		for _, app := range apps {
			if app.State == "FAILED" || app.State == "KILLED" || len(app.Attempts) != 1 {
				h.t.Errorf("%s is %s after %d attempts", app.ID, app.State, len(app.Attempts))
			}
		}
		h.t.Logf("%d applications ran", len(apps))
	}
}

func awaitMoreJobs(h *host) {
	h.t.Helper()
	for _, mode := range modes {
		answers := func() string { return h.run("[ ! -e failed ]; touch " + mode + ".out; cat " + mode + ".out") }
		before := answers()
		testcluster.Eventually(h.t, "a job ends in "+mode+" mode", func() bool { return answers() != before })
	}
}
