package commands

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/appmaster/internal/codec"
	"github.com/bobbin-cluster/bobbin/internal/ondisk"
)

// manifest is all that a driver needs. It is kept with the application, for its owner
// alone, so that it can be retried.
type manifest struct {
	// One of these two is set.
	Work   *Work
	Stream *Stream

	Setting setting
	// Inherited is the checkpoint of the application that this one retries.
	Inherited []byte
	// ItemCounts has an entry for each step. The items follow the encoded manifest, each
	// ended by a NUL, so that reading a long list copies none of it.
	ItemCounts []int
}

const manifestFormat = 1

func (m *manifest) encode() ([]byte, error) {
	head, size := *m, 0
	var steps []Step
	if m.Work != nil {
		work := *m.Work
		steps, work.Steps = work.Steps, slices.Clone(work.Steps)
		head.Work, head.ItemCounts = &work, nil
		for i, s := range steps {
			work.Steps[i].Items, head.ItemCounts = nil, append(head.ItemCounts, len(s.Items))
			for _, item := range s.Items {
				size += len(item) + 1
			}
		}
	}
	buffer := bytes.NewBuffer(binary.AppendUvarint(nil, manifestFormat))
	if err := gob.NewEncoder(buffer).Encode(head); err != nil {
		return nil, err
	}
	data := slices.Grow(buffer.Bytes(), size)
	for _, s := range steps {
		for _, item := range s.Items {
			data = append(append(data, item...), 0)
		}
	}
	return data, nil
}

func decodeManifest(data []byte) (*manifest, error) {
	const what = "the application's manifest"
	buffer, m := bytes.NewBuffer(data), &manifest{}
	format, err := binary.ReadUvarint(buffer)
	if err := ondisk.Check(what, format, manifestFormat); err != nil {
		return nil, err
	}
	if err == nil {
		err = gob.NewDecoder(buffer).Decode(m)
	}
	if err == nil {
		err = m.takeItems(codec.String(buffer.Bytes()))
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", what, err)
	}
	return m, nil
}

func (m *manifest) takeItems(list string) error {
	if m.Stream != nil {
		return nil
	}
	if m.Work == nil || len(m.ItemCounts) != len(m.Work.Steps) {
		return errors.New("it describes no work")
	}
	for i, count := range m.ItemCounts {
		items := make([]string, 0, min(max(count, 0), len(list)))
		for range count {
			item, rest, found := strings.Cut(list, "\x00")
			if !found {
				return errors.New("its list ends early")
			}
			items, list = append(items, item), rest
		}
		m.Work.Steps[i].Items = items
	}
	return nil
}
