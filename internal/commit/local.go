package commit

import (
	"os"
	"path/filepath"
	"syscall"

	"github.com/bobbin-cluster/bobbin/internal/storage"
)

// followLink makes an output that is a link fill the folder that it points to.
func followLink(dir storage.Path) storage.Path {
	if !dir.IsLocal() {
		return dir
	}
	if info, err := os.Lstat(dir.String()); err != nil || info.Mode().Type() != os.ModeSymlink {
		return dir
	}
	target, err := filepath.EvalSymlinks(dir.String())
	if err != nil {
		return dir
	}
	return storage.NewPath(storage.Local{}, target)
}

func statLocal(p storage.Path) (*syscall.Stat_t, bool) {
	var stat syscall.Stat_t
	return &stat, p.IsLocal() && syscall.Stat(p.String(), &stat) == nil
}

func isMountPoint(dir storage.Path) bool {
	inner, ok := statLocal(dir)
	outer, parentOK := statLocal(dir.Parent())
	return ok && parentOK && inner.Dev != outer.Dev
}

// inheritAccess gives dir the group and mode of the empty folder that it will replace, if
// there is one, so that an output made private beforehand stays private.
func inheritAccess(dir, replaced storage.Path) error {
	stat, ok := statLocal(replaced)
	if !ok {
		return nil
	}
	_ = os.Chown(dir.String(), -1, int(stat.Gid))                // only a member of the group may
	_ = os.Chown(dir.String(), int(stat.Uid), -1)                // only root may
	return syscall.Chmod(dir.String(), uint32(stat.Mode)&0o7777) //nolint:unconvert // narrower on macOS
}
