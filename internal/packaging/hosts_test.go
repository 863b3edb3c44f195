//go:build packaged

package packaging

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// host has its own name, network and home, and private changes to /etc, /usr, /var and /run.
type host struct {
	t      *testing.T
	shell  *testcluster.Shell
	name   string
	holder *testcluster.Process // It keeps the namespaces.
}

const setUpHost = `
hostname "$0"
ip link set lo up
for dir in etc usr var; do
	mkdir -p "$1/$dir" "$1/$dir.work"
	mount -t overlay overlay -o "lowerdir=/$dir,upperdir=$1/$dir,workdir=$1/$dir.work" "/$dir"
done
mount -t tmpfs tmpfs /run
rm -f /etc/dpkg/dpkg.cfg.d/* /var/lib/man-db/auto-update # A container's image may leave man pages out.
echo ready
exec sleep infinity`

// newHost has the .deb in its home, which is beside those of the shell's other hosts.
func newHost(t *testing.T, shell *testcluster.Shell, name string) *host {
	t.Helper()
	debs, _ := filepath.Glob("../../dist/bobbin_*_" + runtime.GOARCH + ".deb")
	if len(debs) != 1 {
		t.Fatalf("run `make dist` first; it has left %v", debs)
	}
	deb, _ := filepath.Abs(debs[0])
	standIns, _ := filepath.Abs("testdata/bin")
	home := filepath.Join(shell.Dir, name)
	h := &host{t: t, name: name, shell: shell.With("HOME="+home, "XDG_CONFIG_HOME=", "XDG_STATE_HOME=", "PATH="+standIns+":"+os.Getenv("PATH"))}
	must(t, os.Mkdir(home, 0o755))
	must(t, os.Symlink(deb, filepath.Join(home, filepath.Base(deb))))
	h.holder = h.shell.SpawnProgram("unshare", "--net", "--mount", "--uts", "sh", "-ec", setUpHost, name, home+".root")
	testcluster.Eventually(t, name+" is up", func() bool {
		if h.holder.Exited() {
			t.Fatal(h.holder.Wait())
		}
		return h.holder.Stdout() != ""
	})
	t.Cleanup(h.shutDown)
	return h
}

func (h *host) shutDown() {
	result := h.try(`systemctl stop bobbin-resourcemanager; systemctl stop bobbin-nodemanager
		[ ! -d /var/lib/bobbin/node ] || bobbin nodemanager clean
		tail -n 25 /run/bobbin-*.log`)
	if h.t.Failed() {
		h.t.Logf("%s: %s", h.name, result)
	}
}

func (h *host) spawn(script string) *testcluster.Process {
	return h.shell.SpawnProgram("nsenter", "--target", strconv.Itoa(h.holder.Pid()), "--net", "--mount", "--uts", "bash", "-c", "cd || exit\n"+script)
}

func (h *host) try(script string) testcluster.Result {
	h.t.Helper()
	return h.spawn(script).Wait()
}

func (h *host) run(script string) string {
	h.t.Helper()
	result := h.try("set -eo pipefail\n" + script)
	if result.Code != 0 {
		h.t.Fatalf("%s$ %s: %s", h.name, script, result)
	}
	return result.Stdout
}

// newNetwork joins hosts on a bridge that has no way out. Each has an address of both kinds, and
// the name of every second one resolves to IPv6 alone.
func newNetwork(t *testing.T, names ...string) map[string]*host {
	shell := testcluster.NewShell(t)
	bridge := newHost(t, shell, "bridge")
	bridge.run("ip link add br0 up type bridge")
	hosts, known := map[string]*host{}, []string{"127.0.0.1 localhost"}
	for i, name := range names {
		addresses := []string{fmt.Sprintf("10.77.0.%d", i+1), fmt.Sprintf("fd77::%d", i+1)}
		known = append(known, addresses[i%2]+" "+name)
		h := newHost(t, shell, name)
		bridge.run(fmt.Sprintf("ip link add to-%s type veth peer name eth0 netns %d; ip link set to-%[1]s master br0 up", name, h.holder.Pid()))
		h.run(fmt.Sprintf("ip address add %s/24 dev eth0; ip address add %s/64 dev eth0 nodad; ip link set eth0 up", addresses[0], addresses[1]))
		hosts[name] = h
	}
	for _, h := range hosts {
		h.run(fmt.Sprintf("echo '%s' >/run/hosts; mount --bind /run/hosts /etc/hosts", strings.Join(known, "\n")))
	}
	return hosts
}
