package dataset

import (
	"fmt"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/bobbin-cluster/bobbin/internal/formats/jsonl"
	"github.com/bobbin-cluster/bobbin/internal/formats/text"
	"github.com/bobbin-cluster/bobbin/internal/storage"
)

// MalformedCounter names the counter of the records that [SetAside] took.
const MalformedCounter = "malformed records"

// Malformed is a record that [SetAside] took. Text that is not UTF-8 is saved as a Go string
// literal, so that no byte is lost.
type Malformed struct {
	File string `json:"file"`
	// Offset counts the bytes before the record, after decompression.
	Offset int64  `json:"offset"`
	Cause  string `json:"cause"`
	Record string `json:"record"`
}

func setAsideDir(b *Builder, dir string) storage.Path {
	if dir == "" {
		return storage.Path{}
	}
	env := b.Environment()
	path, err := storage.Process.Resolve(dir, env.WorkDir)
	b.Fail(err)
	return path.Join(env.ApplicationID)
}

// asideFile collects the malformed records of one piece. It is named after the piece, so
// reading that again replaces it.
type asideFile struct {
	task  *Task
	dir   storage.Path
	piece FilePiece

	file    storage.Writer // nil until the first record
	records *text.Writer[Malformed]
}

func (a *asideFile) name() string {
	return fmt.Sprintf("%016x-%d.jsonl", xxh3.HashString(a.piece.Path), a.piece.Start)
}

func (a *asideFile) draft() storage.Path {
	return a.dir.Join("." + a.name() + "." + strconv.FormatInt(a.task.ID, 10))
}

func (a *asideFile) add(offset int64, record string, cause error) error {
	if a.file == nil {
		if err := a.dir.MkdirAll(a.task.Context); err != nil {
			return err
		}
		file, err := a.draft().Create(a.task.Context)
		if err != nil {
			return err
		}
		a.file, a.records = file, text.NewWriter(file, "", jsonl.Append[Malformed])
	}
	a.task.Count(MalformedCounter, 1)
	return a.records.Write([]Malformed{{jsonl.Lossless(a.piece.Path), offset, jsonl.Lossless(cause.Error()), jsonl.Lossless(record)}})
}

func (a *asideFile) finish() error {
	if a.file == nil {
		return nil
	}
	if err := a.records.Flush(); err != nil {
		return err
	}
	if err := a.file.Close(); err != nil {
		return err
	}
	return a.draft().Rename(a.task.Context, a.dir.Join(a.name()))
}

func (a *asideFile) abort() {
	if a.file != nil {
		a.file.Abort()
	}
}
