//go:build packaged

package packaging

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

// newWorkstation has no network, so Go makes do with this machine's caches.
func newWorkstation(t *testing.T) *host {
	caches, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE").Output()
	must(t, err)
	build, modules, _ := strings.Cut(strings.TrimSpace(string(caches)), "\n")
	return newHost(t, testcluster.NewShell(t).With("GOCACHE="+build, "GOMODCACHE="+modules, "GOPROXY=off", "GOFLAGS=-trimpath", "CGO_ENABLED=0"), "desk")
}

// compile has more patience than run.
func (h *host) compile(script string) {
	h.t.Helper()
	build := h.spawn(script)
	for !build.Exited() {
		time.Sleep(time.Second)
	}
	if result := build.Wait(); result.Code != 0 {
		h.t.Fatalf("%s: %s", script, result)
	}
}

func (h *host) runFirstJob() {
	h.t.Cleanup(func() { h.run("bobbin dev down") })
	h.run("bobbin new job; bobbin dev up")
	h.compile("cd job && go build -o job")
	totals := h.run("cd job; bobbin submit --deploy-mode cluster ./job orders.csv out; cat out/part-*; bobbin app list")
	if !strings.Contains(totals, "north,4450\n") || !strings.Contains(totals, "FINISHED") {
		h.t.Errorf("the job gave\n%s", totals)
	}
}

func TestInstallFromTheDeb(t *testing.T) {
	h := newWorkstation(t)
	h.run("dpkg -i bobbin_*.deb")
	for command, want := range map[string]string{
		"bobbin version": "bobbin " + strings.Split(h.run("ls bobbin_*.deb"), "_")[1],
		"gzip -dc /usr/share/man/man1/bobbin-cluster-add.1.gz":                                                                      "lifetime",
		". /usr/share/bash-completion/completions/bobbin; complete -p bobbin":                                                       "__start_bobbin",
		"dpkg-query --showformat '${Conffiles}' --show bobbin":                                                                      "/etc/bobbin/nodemanager.yaml",
		"stat -c %a:%U /usr/bin/bobbin; id -un bobbin":                                                                              "755:root\nbobbin\n",
		"tar -xzf $(dirname $(readlink *.deb))/*_linux_$(go env GOARCH).tar.gz; cmp bobbin/bin/bobbin /usr/bin/bobbin && echo same": "same",
	} {
		if got := h.run(command); !strings.Contains(got, want) {
			t.Errorf("%s: want %q in %q", command, want, got)
		}
	}
	h.runFirstJob()
}

func TestInstallFromAClone(t *testing.T) {
	checkout, err := filepath.Abs("../..")
	must(t, err)
	h := newWorkstation(t)
	h.run("git clone -q 'file://" + checkout + "' clone")
	h.compile("cd clone && GOBIN=/usr/local/bin go install -tags grpcnotrace ./cmd/bobbin && cd && rm -rf clone")
	h.runFirstJob()
}
