// Package testcluster is for tests that go through the built programs: it builds them, starts
// clusters of real daemons, runs commands against them, and cleans up.
package testcluster

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"sync"
	"testing"
)

const module = "github.com/bobbin-cluster/bobbin"

// EnvPrograms names a folder of programs that an earlier run has built, for a test binary that
// is started again elsewhere, perhaps where there is no Go.
const EnvPrograms = "BOBBIN_TEST_PROGRAMS"

var (
	binDir string
	builds sync.Map // From a package's path to its func() error.
)

// Main is the TestMain of a package that uses this one. It removes the programs afterwards.
func Main(m *testing.M) {
	if binDir = os.Getenv(EnvPrograms); binDir != "" {
		m.Run()
		return
	}
	var err error
	if binDir, err = sharedTempDir("bobbin-bin"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

// Programs returns the value for EnvPrograms that passes on what has been built so far.
func Programs() string { return binDir }

// sharedTempDir makes a folder that containers under other accounts can pass through.
func sharedTempDir(prefix string) (string, error) {
	dir, err := os.MkdirTemp("", prefix)
	if err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, 0o755)
}

// Build returns the path of a program, such as "cmd/examples/wordcount", which is built once
// for all of a package's tests.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	if binDir == "" {
		t.Fatal("the package needs: func TestMain(m *testing.M) { testcluster.Main(m) }")
	}
	program := filepath.Join(binDir, filepath.FromSlash(pkg), path.Base(pkg))
	if os.Getenv(EnvPrograms) != "" {
		return program
	}
	entry, _ := builds.LoadOrStore(pkg, sync.OnceValue(func() error {
		// Without debug tables, linking takes half the time.
		command := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", program, path.Join(module, pkg))
		command.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("building %s: %w\n%s", pkg, err, output)
		}
		return nil
	}))
	if err := entry.(func() error)(); err != nil {
		t.Fatal(err)
	}
	return program
}

// Bobbin returns the path of the bobbin program.
func Bobbin(t testing.TB) string {
	t.Helper()
	return Build(t, "cmd/bobbin")
}

// Example returns the path of one of cmd/examples.
func Example(t testing.TB, name string) string {
	t.Helper()
	return Build(t, "cmd/examples/"+name)
}
