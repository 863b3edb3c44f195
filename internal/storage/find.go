package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"syscall"
)

// MaxFiles bounds what one input may name.
const MaxFiles = 1_000_000

// Names that jobs give to what they put beside their output.
const (
	// SuccessName is the file that marks an output as whole.
	SuccessName = "_SUCCESS"
	// StagingPrefix begins the name of a folder whose files are not yet published.
	StagingPrefix = ".bobbin-staging-"
)

// Match is a file that [Path.Find] found.
type Match struct {
	Path Path
	Info Info
}

// Find returns the files that a file, folder or glob stands for, in name order. Folders are
// read to any depth. A name that exists is never taken as a pattern. Names that begin
// with "." or "_" are passed over unless the pattern spells that character out.
func (p Path) Find(ctx context.Context) ([]Match, error) {
	f := finder{ctx: ctx, seen: map[Info]bool{}}
	info, err := p.Stat(ctx)
	switch {
	case err == nil:
		err = f.add(p, info)
		if err == nil && len(f.matches) == 0 && !f.sawSuccess {
			err = fmt.Errorf("%s holds no files to read", p.Quoted())
		}
	case missing(err) && isPattern(p.name):
		err = f.expand(p.at("/"), strings.Split(p.name[1:], "/"))
		if err == nil && len(f.matches) == 0 {
			err = fmt.Errorf("no file matches %s", p.Quoted())
		}
	}
	return f.matches, err
}

type finder struct {
	ctx        context.Context
	matches    []Match
	seen       map[Info]bool
	sawSuccess bool
}

func isPattern(name string) bool { return strings.ContainsAny(name, `*?[`) }

func hidden(name string) bool { return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") }

func missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// expand adds whatever below dir matches the remaining elements of a pattern.
func (f *finder) expand(dir Path, pattern []string) error {
	if !isPattern(pattern[0]) && len(pattern) > 1 {
		return f.expand(dir.Join(pattern[0]), pattern[1:])
	}
	literal := dir.Join(pattern[0])
	if info, err := literal.Stat(f.ctx); err == nil {
		return f.descend(literal, info, pattern[1:])
	} else if !missing(err) {
		return err
	} else if !isPattern(pattern[0]) {
		return nil
	}

	children, err := f.list(dir)
	if missing(err) {
		return nil
	} else if err != nil {
		return err
	}
	rest := pattern[1:]
	if pattern[0] == "**" && len(rest) > 0 {
		if err := f.expand(dir, rest); err != nil {
			return err
		}
		rest = pattern
	}
	element := strings.ReplaceAll(pattern[0], "[!", "[^") // as shells spell it
	for _, child := range children {
		matched, err := path.Match(element, child.Name)
		if err != nil {
			return fmt.Errorf("%s: %w", literal.Quoted(), err)
		}
		if matched && (!hidden(child.Name) || hidden(element)) {
			if err := f.descend(dir.Join(child.Name), child, rest); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *finder) descend(p Path, info Info, pattern []string) error {
	if len(pattern) == 0 {
		return f.add(p, info)
	}
	if info.Kind != Folder {
		return nil
	}
	return f.expand(p, pattern)
}

// add takes a file, or every file below a folder.
func (f *finder) add(p Path, info Info) error {
	key := Info{Name: p.name, Kind: info.Kind} // on an object store, a name may be both kinds
	if f.seen[key] {
		return nil
	}
	f.seen[key] = true
	switch info.Kind {
	case Special:
		if _, err := p.Stat(f.ctx); err != nil {
			return err
		}
		return fmt.Errorf("%s is a pipe or a device: save its content to a file", p.Quoted())
	case Regular:
		if len(f.matches) == MaxFiles {
			return fmt.Errorf("the input has more than %d files", MaxFiles)
		}
		f.matches = append(f.matches, Match{p, info})
	case Folder:
		children, err := f.list(p)
		if err != nil {
			return err
		}
		for _, child := range children {
			if hidden(child.Name) {
				continue
			}
			if err := f.add(p.Join(child.Name), child); err != nil {
				return err
			}
		}
	}
	return nil
}

// list refuses an output on an object store that a job began to publish and never finished.
func (f *finder) list(dir Path) ([]Info, error) {
	if err := f.ctx.Err(); err != nil {
		return nil, err
	}
	children, err := dir.List(f.ctx)
	var staged, whole bool
	for _, child := range children {
		staged = staged || strings.HasPrefix(child.Name, StagingPrefix)
		whole = whole || child.Name == SuccessName
	}
	f.sawSuccess = f.sawSuccess || whole
	if staged && !whole && !dir.HasFolders() {
		return nil, fmt.Errorf("%s is the output of a job that has not finished: it has no %s", dir.Quoted(), SuccessName)
	}
	return children, err
}
