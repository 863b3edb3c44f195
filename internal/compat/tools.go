// Package compat runs the real Spark, Flink and YARN, for the tests that hold Bobbin to YARN's
// behaviour and the benchmarks that time it beside YARN. Its tests need the build tag compat.
package compat

import (
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// EnvDir names the folder for the installed programs. The default is in the user's cache.
const EnvDir = "BOBBIN_COMPAT_DIR"

//go:embed clients
var clients embed.FS

// Tools is a folder that clients/install.sh has filled.
type Tools string

// Find returns the folder, which must have the named programs.
func Find(programs ...string) (Tools, error) {
	dir := os.Getenv(EnvDir)
	if dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		dir = filepath.Join(cache, "bobbin-compat")
	}
	for _, program := range programs {
		if _, err := os.Stat(filepath.Join(dir, program+".done")); err != nil {
			return "", fmt.Errorf("%s is not installed in %s: run internal/compat/clients/install.sh %s", program, dir, program)
		}
	}
	return Tools(dir), nil
}

// Path returns a path within the folder, such as that of "spark/jars/*".
func (t Tools) Path(name string) string { return filepath.Join(string(t), name) }

// Source returns one of the files in clients/.
func Source(name string) string {
	content, _ := fs.ReadFile(clients, "clients/"+name)
	return string(content)
}

// Jar compiles one of the programs in clients/ against a folder of jars, unless that has been done.
func (t Tools) Jar(ctx context.Context, class, jars string) (string, error) {
	source := Source(class + ".java")
	jar := t.Path(fmt.Sprintf("%s-%.6x.jar", class, sha256.Sum256([]byte(source))))
	if _, err := os.Stat(jar); err == nil {
		return jar, nil
	}
	dir, err := os.MkdirTemp(string(t), "build")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	if err := os.WriteFile(filepath.Join(dir, class+".java"), []byte(source), 0o644); err != nil {
		return "", err
	}
	for _, argv := range [][]string{
		{"javac", "-J-XX:TieredStopAtLevel=1", "-nowarn", "-proc:none", "-cp", t.Path(jars + "/*"), "-d", "classes", class + ".java"},
		{"jar", "cfe", "out.jar", class, "-C", "classes", "."},
	} {
		command := exec.CommandContext(ctx, argv[0], argv[1:]...)
		command.Dir = dir
		if output, err := command.CombinedOutput(); err != nil {
			return "", errors.Join(err, errors.New(strings.TrimSpace(string(output))))
		}
	}
	return jar, os.Rename(filepath.Join(dir, "out.jar"), jar)
}

// ClientPath is the class path of a YARN client, less its configuration.
func (t Tools) ClientPath() string {
	var jars []string
	for _, pattern := range []string{"hadoop-client-api-*", "hadoop-client-runtime-*", "slf4j-*", "commons-logging-*"} {
		matches, _ := filepath.Glob(t.Path("yarn/" + pattern))
		jars = append(jars, matches...)
	}
	return strings.Join(jars, ":")
}
