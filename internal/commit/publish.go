package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-cluster/bobbin/internal/storage"
)

const (
	partPrefix = "part-"
	// parallelMoves hides the round trip that each move costs on a remote store.
	parallelMoves = 16
)

var errPartsRemain = errors.New("some parts could not be removed")

func (o Output) publishByRename(ctx context.Context, job Job, staged []Staged) error {
	whole := o.staging().Join("output")
	if err := whole.MkdirAll(ctx); err != nil {
		return err
	}
	if err := inheritAccess(whole, o.dir); err != nil {
		return err
	}
	if err := o.assemble(ctx, whole, job, staged); err != nil {
		return o.unlessOvertaken(ctx, err)
	}
	if err := syncNames(whole); err != nil {
		return o.unlessOvertaken(ctx, err)
	}
	if err := stillCurrent(ctx, job); err != nil {
		return err
	}
	if err := whole.Rename(ctx, o.dir); err != nil {
		return o.unlessOvertaken(ctx, err)
	}
	if err := syncNames(o.dir.Parent()); err != nil {
		return fmt.Errorf("output %s is whole, but may not survive a power cut: %w", o.dir.Quoted(), err)
	}
	return nil
}

// unlessOvertaken gives the real cause when another job has filled the output meanwhile.
func (o Output) unlessOvertaken(ctx context.Context, err error) error {
	if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) {
		if children, _ := o.dir.List(ctx); len(children) > 0 {
			return o.holdsFiles()
		}
	}
	return err
}

func (o Output) publishByMarker(ctx context.Context, job Job, staged []Staged) error {
	if err := o.requireEmpty(ctx); err != nil {
		return err
	}
	if err := stillCurrent(ctx, job); err != nil {
		return err
	}
	err := o.assemble(ctx, o.dir, job, staged)
	if err == nil {
		return nil
	}
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	// A later attempt clears this one's staging, and from then on the parts are its own.
	if _, gone := o.marker().Stat(cleanup); errors.Is(gone, fs.ErrNotExist) {
		return err
	}
	if o.dir.Join(storage.SuccessName).RemoveAll(cleanup) != nil || o.withdrawParts(cleanup) != nil {
		return fmt.Errorf("%w; %w", err, errPartsRemain)
	}
	return err
}

func stillCurrent(ctx context.Context, job Job) error {
	if err := job.Confirm(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// assemble moves the staged files into dir under their final names, then writes the manifest.
func (o Output) assemble(ctx context.Context, dir storage.Path, job Job, staged []Staged) error {
	m := manifest{Version: manifestVersion, Application: o.application, Attempt: o.attempt, Parts: make([]part, len(staged))}
	digits := max(5, len(strconv.Itoa(len(staged)-1))) // name order is partition order
	var moves errgroup.Group
	moves.SetLimit(parallelMoves)
	for i, file := range staged {
		name := fmt.Sprintf("%s%0*d%s", partPrefix, digits, i, job.Extension)
		m.Parts[i] = part{Name: name, Size: file.Size}
		moves.Go(func() error {
			from := o.staged(file.Task)
			info, err := from.Stat(ctx)
			if err != nil {
				return err
			}
			if info.Size != file.Size {
				return fmt.Errorf("%s has %d bytes, but its task wrote %d", from.Quoted(), info.Size, file.Size)
			}
			return from.Rename(ctx, dir.Join(name))
		})
	}
	if err := moves.Wait(); err != nil {
		return err
	}
	return m.write(ctx, dir)
}

// withdrawEarlierParts undoes an earlier attempt that died while it published to an object store.
func (o Output) withdrawEarlierParts(ctx context.Context) error {
	children, err := o.dir.List(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	began := slices.ContainsFunc(children, func(c storage.Info) bool { return o.fromEarlierAttempt(c.Name) })
	whole := slices.ContainsFunc(children, func(c storage.Info) bool { return c.Name == storage.SuccessName })
	if !began || whole {
		return nil
	}
	return o.withdrawParts(ctx)
}

func (o Output) withdrawParts(ctx context.Context) error {
	children, err := o.dir.List(ctx)
	if err != nil {
		return err
	}
	var removals errgroup.Group
	removals.SetLimit(parallelMoves)
	for _, child := range children {
		if strings.HasPrefix(child.Name, partPrefix) {
			removals.Go(func() error { return o.dir.Join(child.Name).RemoveAll(ctx) })
		}
	}
	return removals.Wait()
}
