// Package submit is what `bobbin submit` and a program's own Main share: completing and
// checking a Config, handing it to the program, and following a cluster-mode application.
package submit

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/internal/profile"
	"github.com/bobbin-cluster/bobbin/internal/storage"
)

// Inherit returns the Config that this process was started with, or else the defaults.
// Programs that it starts in turn do not inherit it.
func Inherit() (*cm.Config, error) {
	config := cm.NewConfig()
	if encoded := os.Getenv(cm.EnvConfig); encoded != "" {
		if err := json.Unmarshal([]byte(encoded), config); err != nil {
			return nil, fmt.Errorf("reading $%s: %w", cm.EnvConfig, err)
		}
	}
	config.Args = os.Args[1:]
	if os.Getenv(cm.EnvRole) == cm.RoleDriver {
		config.Files, config.Archives = nil, nil // The node has put them in place.
		config.Program = os.Args[0]
	}
	return config, errors.Join(os.Unsetenv(cm.EnvConfig), os.Unsetenv(cm.EnvRole))
}

// Complete fills in what a Config leaves to its surroundings, and checks it.
func Complete(config *cm.Config) (err error) {
	if config.Program == "" {
		if config.Program, err = os.Executable(); err != nil {
			return err
		}
		config.Args = os.Args[1:]
	}
	if config.WorkDir == "" {
		if config.WorkDir, err = os.Getwd(); err != nil {
			return err
		}
	}
	config.Name = cmp.Or(config.Name, strings.ToValidUTF8(filepath.Base(config.Program), "?"))
	if config.Master == "" {
		config.Master = "yarn"
		if _, err := profile.Find(config.Profile); errors.Is(err, profile.ErrNone) {
			if config.DeployMode == cm.ClusterMode {
				return cm.Usagef("--deploy-mode cluster: %w", err)
			}
			config.Master = "local[*]"
		}
	}
	for _, name := range storage.Variables {
		if value, set := os.LookupEnv(name); set && config.Env[name] == "" {
			config.Env[name] = value
		}
	}
	return errors.Join(config.Validate(), checkFiles(config))
}

// checkFiles makes the paths absolute. Each must be a file with a base name of its own.
func checkFiles(config *cm.Config) error {
	taken := map[string]string{filepath.Base(config.Program): "the program"}
	for _, paths := range [][]string{config.Files, config.Archives} {
		for i, path := range paths {
			name := filepath.Base(path)
			switch info, err := os.Stat(path); {
			case errors.Is(err, fs.ErrNotExist):
				return fmt.Errorf("the file %s does not exist", path)
			case err != nil:
				return err
			case !info.Mode().IsRegular():
				return fmt.Errorf("%s is not a file; to send a folder, pack it and pass it with --archives", path)
			case taken[name] != "":
				return fmt.Errorf("%s and %s would both be called %s on the nodes", taken[name], path, name)
			}
			taken[name] = path
			if !filepath.IsAbs(path) {
				paths[i] = filepath.Join(config.WorkDir, path)
			}
		}
	}
	return nil
}
