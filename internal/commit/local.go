package commit

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/bobbin-cluster/bobbin/internal/atomicfile"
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

// syncNames makes what a local folder lists survive a power cut. Other stores see to that themselves.
func syncNames(dir storage.Path) error {
	if !dir.IsLocal() {
		return nil
	}
	// A drop box cannot be opened, and some network file systems cannot sync a folder.
	err := atomicfile.SyncDir(dir.String())
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

// makeDurably makes a folder and those above it, so that they survive a power cut.
func makeDurably(ctx context.Context, dir storage.Path) error {
	if _, err := dir.Stat(ctx); !dir.IsLocal() || !errors.Is(err, fs.ErrNotExist) {
		return nil // Whatever else is wrong shows when the staging is made.
	}
	return cmp.Or(makeDurably(ctx, dir.Parent()), dir.MkdirAll(ctx), syncNames(dir.Parent()))
}

// inheritAccess gives dir the group and mode of the empty folder that the output will replace,
// if there is one, so that an output made private beforehand stays private.
func inheritAccess(dir, replaced storage.Path) error {
	stat, ok := statLocal(replaced)
	if !ok {
		return nil
	}
	_ = os.Chown(dir.String(), -1, int(stat.Gid))                // only a member of the group may
	_ = os.Chown(dir.String(), int(stat.Uid), -1)                // only root may
	return syscall.Chmod(dir.String(), uint32(stat.Mode)&0o7777) //nolint:unconvert // narrower on macOS
}

// janitorScript waits for the end of its input. It tries again because tasks may still be writing.
const janitorScript = `trap '' HUP INT TERM; read -r _; for _ in 1 2 3; do rm -rf -- "$1" && break; done`

// postJanitor starts a process that removes local staging should this one die with no chance
// to, as by kill -9. Without one, the staging waits for the next job that saves to its output.
func postJanitor(staging storage.Path) (dismiss func()) {
	janitor := exec.Command("/bin/sh", "-c", janitorScript, "bobbin-janitor", staging.String())
	janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if staging.IsLocal() {
		if _, err := janitor.StdinPipe(); err == nil && janitor.Start() == nil {
			return func() {
				_ = janitor.Process.Kill()
				_ = janitor.Wait()
			}
		}
	}
	return func() {}
}
