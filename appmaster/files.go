package appmaster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/internal/archive"
	"github.com/bobbin-cluster/bobbin/internal/userstate"
)

// maxUnpackedBytes bounds what one archive may hold.
const maxUnpackedBytes = 10 << 30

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
	for _, path := range config.Archives {
		if err := archive.Unpack(d.ctx, path, filepath.Join(config.FilesDir, filepath.Base(path)), maxUnpackedBytes); err != nil {
			return fmt.Errorf("unpacking %s: %w", path, err)
		}
	}
	return err
}
