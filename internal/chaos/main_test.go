//go:build chaos && linux

package chaos

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

var (
	duration  = flag.Duration("duration", time.Minute, "how long to make faults")
	seed      = flag.Uint64("seed", uint64(time.Now().UnixNano()), "picks the faults, though not their exact moments")
	only      = flag.String("faults", "", "a regular expression for the names of the faults to make")
	spark     = flag.Bool("spark", false, "run Spark jobs too, with what internal/compat/clients/install.sh has installed")
	programs  = flag.String("programs", "", "a folder with bobbin, deal and sentinel already built with the chaos tag")
	sandboxed = flag.Bool("sandboxed", false, "set by the test itself")
)

// TestMain starts the test again in network, mount and process namespaces of its own. So its
// rules and mounts touch nothing else, every process that it sees is its own, and none outlives it.
func TestMain(m *testing.M) {
	if flag.Parse(); *sandboxed {
		m.Run()
	} else if err := runSandboxed(); err != nil {
		fmt.Fprintln(os.Stderr, "the sandboxed test, which needs root, iproute2 and nftables, failed:", err)
		os.Exit(1)
	}
}

func runSandboxed() (err error) {
	if *programs == "" {
		if *programs, err = os.MkdirTemp("", "bobbin-chaos-bin"); err != nil {
			return err
		}
		defer os.RemoveAll(*programs)
		build := exec.Command("go", "build", "-tags=chaos", "-buildvcs=false", "-ldflags=-w", "-o", *programs, "../../cmd/bobbin", "./testdata/deal", "./testdata/sentinel")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, output)
		}
	}
	// The shell is the namespace's init, and reaps orphans.
	args := []string{"--net", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", `"$@"; exit $?`, "sh"}
	inner := exec.Command("unshare", append(append(args, os.Args...), "-sandboxed", "-programs", *programs)...)
	inner.Stdout, inner.Stderr, inner.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return inner.Run()
}
