package nodes

import (
	"runtime"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func TestEveryExitIsExplained(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		n.start()
		a := n.submit()
		program := func(content string) *api.LaunchSpec {
			return &api.LaunchSpec{Argv: []string{"./x"}, Files: []*api.LocalFile{{Name: "x", Content: []byte(content), Executable: content != "data"}}}
		}
		const elfForRISCV = "\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01\x00\xf3\x00"
		for _, c := range []struct {
			spec  *api.LaunchSpec
			cause api.ExitCause
			code  int32
			words string
		}{
			{script("exit 3"), exited, 3, "exited with code 3"},
			{script("kill -USR1 $$"), exited, 138, "ended by SIGUSR1 (user defined signal 1)"},
			{&api.LaunchSpec{Argv: []string{"./x"}}, launchFailed, 127, "not found: ./x on node n1"},
			{&api.LaunchSpec{Argv: []string{"no-such-command"}}, launchFailed, 127, "not found: no-such-command on node n1"},
			{program("#!/bin/sh\r\ntrue\r\n"), launchFailed, 127, `interpreter "/bin/sh\r" not found`},
			{program(elfForRISCV), launchFailed, 126, "built for riscv64, node is " + runtime.GOARCH + ": ./x on node n1"},
			{program("\xcf\xfa\xed\xfe"), launchFailed, 126, "built for macOS"},
			{program("true\n"), launchFailed, 126, "begins with #!"},
			{program("data"), launchFailed, 126, "no permission to execute ./x"},
			{script(strings.Repeat(" ", 200*units.KiB)), launchFailed, 126, "argument list too long"},
			{&api.LaunchSpec{Argv: []string{"true"}, WorkingDir: "/no/such"}, launchFailed, 127, "working directory not found: /no/such on node n1"},
			{&api.LaunchSpec{Argv: []string{"true"}, Env: map[string]string{"A=B": ""}}, launchFailed, -1, `"A" is malformed`},
			{script("true", &api.LocalFile{Name: "../x"}), launchFailed, -1, "not a plain path"},
			{&api.LaunchSpec{}, launchFailed, -1, "names no program"},
		} {
			a.start(c.spec).expect(c.cause, c.code, c.words)
		}

		master := &api.ContainerTemplate{Size: api.NewResources(1, 64*units.MiB), Launch: script(`printf 'panic: \377' >&2; exit 2`)}
		submitted, err := a.owner.Submit(t.Context(), &api.ApplicationSpec{Name: "failing", Master: master, MaxAttempts: 1})
		must(t, err)
		failed, err := a.owner.Wait(t.Context(), submitted.GetApplicationId())
		if err != nil || !strings.Contains(failed.GetDiagnostics(), "exited with code 2\npanic: \uFFFD") {
			t.Error("a master's last words are missing from", failed, err)
		}
	})
}
