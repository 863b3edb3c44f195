// Package commit makes a job's output appear whole or not at all.
//
// Tasks write into a staging folder that belongs to one attempt of one application. The
// driver gathers the winning files under their final names and publishes them with one
// rename. An object store cannot rename a folder, so there the parts are moved one by one
// and _SUCCESS, written last, is what makes the output whole.
package commit

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/storage"
)

// cleanupTimeout bounds clearing up, which goes on after the job was cancelled.
const cleanupTimeout = time.Minute

// Output is one attempt's view of an output folder. The driver and the tasks each make their own.
type Output struct {
	dir         storage.Path
	application string
	attempt     int
}

// New describes an output. It changes nothing.
func New(dir storage.Path, application string, attempt int) Output {
	return Output{dir: followLink(dir), application: application, attempt: attempt}
}

// stagingHome is beside the output, which must stay empty for the rename to replace it.
func (o Output) stagingHome() storage.Path {
	if o.dir.HasFolders() {
		return o.dir.Parent()
	}
	return o.dir
}

// outputPrefix begins the name of any application's staging for this output. It holds a
// hash because the output's own name may be as long as a name can be.
func (o Output) outputPrefix() string {
	hash := sha256.Sum256([]byte(o.dir.Base()))
	return fmt.Sprintf("%s%x-", storage.StagingPrefix, hash[:6])
}

func (o Output) applicationPrefix() string { return o.outputPrefix() + o.application + "." }

func (o Output) staging() storage.Path {
	return o.stagingHome().Join(o.applicationPrefix() + strconv.Itoa(o.attempt))
}

// fromEarlierAttempt reports whether name is staging that this application abandoned.
func (o Output) fromEarlierAttempt(name string) bool {
	suffix, ours := strings.CutPrefix(name, o.applicationPrefix())
	attempt, err := strconv.Atoi(suffix)
	return ours && err == nil && attempt < o.attempt
}

// Stage starts the file of one task. Where there are folders, this fails once the staging is
// gone, so a straggler leaves nothing behind.
func (o Output) Stage(ctx context.Context, task int64) (storage.Writer, error) {
	return o.staged(task).Create(ctx)
}

func (o Output) staged(task int64) storage.Path {
	return o.staging().Join("task-" + strconv.FormatInt(task, 10))
}

// Staged is the finished file of a task.
type Staged struct {
	Task int64
	Size int64
}

// Job is the work that fills an output.
type Job struct {
	// Extension ends the name of each part.
	Extension string
	// Run returns the winning file of each partition, in order.
	Run func() ([]Staged, error)
	// Confirm fails unless this attempt is still the current one.
	Confirm func() error
}

// Commit runs the job and publishes its files. It refuses an output that holds files before
// any work, unless an earlier attempt of this application finished it: then nothing runs.
func (o Output) Commit(ctx context.Context, job Job) (err error) {
	done, err := o.begin(ctx)
	if done || err != nil {
		return err
	}
	dismiss := postJanitor(o.staging())
	defer dismiss()
	cleanup := context.WithoutCancel(ctx)
	defer func() {
		// Parts that could not be withdrawn keep the staging that marks them as unfinished.
		if !errors.Is(err, errPartsRemain) {
			o.discard(cleanup, o.staging())
		}
	}()
	if err := o.createStaging(ctx); err != nil {
		return err
	}
	staged, err := job.Run()
	if err != nil {
		return err
	}
	if o.dir.HasFolders() {
		err = o.publishByRename(ctx, job, staged)
	} else {
		err = o.publishByMarker(ctx, job, staged)
	}
	if err == nil {
		// No other application can publish here now, so whatever one left is rubbish.
		o.clearStaging(cleanup, func(name string) bool { return strings.HasPrefix(name, o.outputPrefix()) })
	}
	return err
}

func (o Output) begin(ctx context.Context) (done bool, err error) {
	if o.attempt > 1 {
		done, err = o.finishedEarlier(ctx)
		if err == nil && !done && !o.dir.HasFolders() {
			err = o.withdrawEarlierParts(ctx)
		}
		if err != nil {
			return false, err
		}
		o.clearStaging(ctx, o.fromEarlierAttempt)
		if done {
			return true, nil
		}
	}
	if err := o.requireEmpty(ctx); err != nil {
		return false, err
	}
	if _, err := o.marker().Stat(ctx); err == nil {
		return false, fmt.Errorf("output %s is being written by another job of this application", o.dir.Quoted())
	}
	return false, nil
}

// marker gives the staging folder an existence on stores that have no empty folders.
func (o Output) marker() storage.Path { return o.staging().Join("started") }

func (o Output) createStaging(ctx context.Context) error {
	err := cmp.Or(makeDurably(ctx, o.stagingHome()), o.staging().MkdirAll(ctx))
	if errors.Is(err, fs.ErrPermission) {
		if _, absent := o.dir.Stat(ctx); absent == nil {
			return fmt.Errorf("output %s is replaced by a rename, which needs the right to write beside it: name a folder inside it", o.dir.Quoted())
		}
	}
	if err == nil {
		err = inheritAccess(o.staging(), o.dir)
	}
	if err == nil {
		err = o.marker().Write(ctx, strings.NewReader(""))
	}
	if err != nil {
		return fmt.Errorf("output %s: %w", o.dir.Quoted(), err)
	}
	return nil
}

func (o Output) requireEmpty(ctx context.Context) error {
	info, err := o.dir.Stat(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if info.Kind != storage.Folder {
		return fmt.Errorf("output %s is a file: name a new or empty folder", o.dir.Quoted())
	}
	children, err := o.dir.List(ctx)
	if err != nil {
		return err
	}
	for _, child := range children {
		if o.dir.HasFolders() || !strings.HasPrefix(child.Name, storage.StagingPrefix) {
			return o.holdsFiles()
		}
	}
	if isMountPoint(o.dir) {
		return fmt.Errorf("output %s is a mount point, which a rename cannot replace: name a folder inside it", o.dir.Quoted())
	}
	return nil
}

func (o Output) holdsFiles() error {
	return fmt.Errorf("output %s already holds files: remove it or name another folder", o.dir.Quoted())
}

func (o Output) clearStaging(ctx context.Context, abandoned func(name string) bool) {
	children, _ := o.stagingHome().List(ctx) // what is left over is hidden, and harms nothing
	for _, child := range children {
		if abandoned(child.Name) {
			o.discard(ctx, o.stagingHome().Join(child.Name))
		}
	}
}

// discard removes a staging folder. A task that has not yet heard of its death may add a
// file meanwhile, hence the further tries.
func (o Output) discard(ctx context.Context, staging storage.Path) {
	ctx, cancel := context.WithTimeout(ctx, cleanupTimeout)
	defer cancel()
	for range 3 {
		if staging.RemoveAll(ctx) == nil {
			return
		}
	}
}
