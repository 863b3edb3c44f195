package appmaster

import (
	"errors"
	"os"
	"path/filepath"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/internal/userstate"
)

// gatherFiles lays out --files and --archives for a driver that has no container, as a
// node would. The folder is under the user's home, which Slurm's nodes usually share.
func (d *driver) gatherFiles() (err error) {
	config := d.config
	if config.DeployMode == cm.ClusterMode {
		config.FilesDir, err = os.Getwd()
		return err
	}
	if len(config.Files)+len(config.Archives) == 0 {
		return nil
	}
	if config.FilesDir, err = userstate.TempDir("files"); err != nil {
		return err
	}
	d.cleanUps = append(d.cleanUps, func() error { return os.RemoveAll(config.FilesDir) })
	for _, path := range config.Files {
		err = errors.Join(err, os.Symlink(path, filepath.Join(config.FilesDir, filepath.Base(path))))
	}
	return err
}
