package commit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"syscall"

	"github.com/bobbin-cluster/bobbin/internal/ondisk"
	"github.com/bobbin-cluster/bobbin/internal/storage"
)

const (
	manifestVersion = 1
	maxManifestSize = 256 << 20
)

// manifest is the content of _SUCCESS.
type manifest struct {
	Version     uint64 `json:"version"`
	Application string `json:"application"`
	Attempt     int    `json:"attempt"`
	Parts       []part `json:"parts"`
}

type part struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
}

func (m manifest) write(ctx context.Context, dir storage.Path) error {
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return dir.Join(storage.SuccessName).Write(ctx, bytes.NewReader(append(text, '\n')))
}

// finishedEarlier reports whether an earlier attempt of this application published the output.
func (o Output) finishedEarlier(ctx context.Context) (bool, error) {
	path := o.dir.Join(storage.SuccessName)
	file, err := path.Open(ctx)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxManifestSize))
	if err != nil {
		return false, fmt.Errorf("cannot read %s: %w", path.Quoted(), err)
	}
	var m manifest
	ours := json.Unmarshal(text, &m) == nil && m.Application == o.application // others leave it empty
	if err := ondisk.Check(path.Quoted(), m.Version, manifestVersion); err != nil {
		return false, err
	}
	if !ours || m.Attempt >= o.attempt {
		return false, nil
	}
	children, err := o.dir.List(ctx)
	if err != nil {
		return false, err
	}
	present := make(map[part]bool, len(children))
	for _, child := range children {
		present[part{child.Name, child.Size}] = true
	}
	for _, p := range m.Parts {
		if !present[p] {
			return false, fmt.Errorf("output %s was finished by attempt %d, but %s has changed since", o.dir.Quoted(), m.Attempt, storage.Quote(p.Name))
		}
	}
	return true, nil
}
