package submit

import (
	"cmp"
	"context"
	"debug/buildinfo"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	_ "github.com/bobbin-cluster/bobbin/clustermanager/builtin" // Every submitter and driver knows the usual master URLs.
)

const module = "github.com/bobbin-cluster/bobbin"

// program is an executable that was built on Bobbin.
type program struct {
	// Path is absolute.
	Path     string
	os, arch string
}

// findProgram checks a program without running it. A bare name is looked for in the
// working directory, then in PATH.
func findProgram(name string) (program, error) {
	path := name
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		if path, err = exec.LookPath(name); err != nil {
			return program{}, fmt.Errorf("the program %s does not exist", name)
		}
	case err != nil:
		return program{}, err
	case info.IsDir() || strings.HasSuffix(name, ".go"):
		return program{}, fmt.Errorf("%s is not a program: build it with `go build`, and submit the result", name)
	}
	build, err := buildinfo.ReadFile(path)
	if errors.Is(err, fs.ErrPermission) {
		return program{}, err
	}
	if err != nil || build.Main.Path != module && !slices.ContainsFunc(build.Deps, func(m *debug.Module) bool { return m.Path == module }) {
		return program{}, fmt.Errorf("%s is not built on Bobbin: submit takes a Go program that calls appmaster.Main", name)
	}
	found := program{}
	for _, setting := range build.Settings {
		switch setting.Key {
		case "GOOS":
			found.os = setting.Value
		case "GOARCH":
			found.arch = setting.Value
		}
	}
	found.Path, err = filepath.Abs(path)
	return found, err
}

// checkRunsOnNodes fails, saying what to build, if no node could run the program.
func (p program) checkRunsOnNodes() error {
	if p.os == "linux" {
		return nil
	}
	return fmt.Errorf("%s is built for %s, and nodes run Linux: build it with GOOS=linux and the nodes' GOARCH, and use --deploy-mode cluster",
		filepath.Base(p.Path), p.os)
}

// become replaces this process with the program, so that the submitter is the driver: its
// signals, exit code and death are the driver's. It returns only if that fails.
func (p program) become(config *cm.Config) error {
	if p.os != runtime.GOOS || p.arch != runtime.GOARCH {
		return fmt.Errorf("%s is built for %s/%s and cannot be the driver here, on %s/%s: use --deploy-mode cluster, or build it for this machine",
			filepath.Base(p.Path), p.os, p.arch, runtime.GOOS, runtime.GOARCH)
	}
	encoded, err := json.Marshal(config)
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := errors.Join(os.Setenv(cm.EnvConfig, string(encoded)), os.Setenv(cm.EnvBinary, self), os.Unsetenv(cm.EnvRole)); err != nil {
		return err
	}
	return fmt.Errorf("running %s: %w", p.Path, syscall.Exec(p.Path, append([]string{p.Path}, config.Args...), os.Environ()))
}

// Run submits a program. In client mode, and for a master URL that only the program may
// know, it becomes the program.
func Run(ctx context.Context, config *cm.Config, stdout, stderr io.Writer) error {
	program, err := findProgram(config.Program)
	if err != nil {
		return err
	}
	config.Program = program.Path
	if err := Complete(config); err != nil {
		return err
	}
	_, _, unclaimed := cm.Default.Find(config.Master)
	if unclaimed == nil && !strings.HasPrefix(config.Master, "local") {
		if err := program.checkRunsOnNodes(); err != nil {
			return err
		}
	}
	if unclaimed != nil || config.DeployMode == cm.ClientMode {
		return program.become(config)
	}
	return ToCluster(ctx, cm.Default, config, stdout, stderr)
}

// CheckSelf prepares for this program to be an application's, and fails if it cannot be.
func CheckSelf(config *cm.Config) error {
	if _, _, err := cm.Default.Find(config.Master); err != nil {
		return err
	}
	if runtime.GOOS != "linux" && !strings.HasPrefix(config.Master, "local") {
		return fmt.Errorf("this bobbin is built for %s and would have to run on the nodes: submit from Linux, or use --master local[*]", runtime.GOOS)
	}
	return os.Setenv(cm.EnvBinary, cmp.Or(os.Getenv(cm.EnvBinary), config.Program))
}
