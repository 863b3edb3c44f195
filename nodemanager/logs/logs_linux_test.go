package logs

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bobbin-cluster/bobbin/internal/logarchive"
	"github.com/bobbin-cluster/bobbin/internal/segments"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

func ids(application, container uint32) (string, string) {
	id := api.ContainerID{Attempt: api.AttemptID{Application: api.ApplicationID{Cluster: 1, Number: application}, Number: 1}, Number: container}
	return id.Attempt.Application.String(), id.String()
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func forgotten(string) <-chan struct{} { return nil }

func (s *Store) write(t *testing.T, container, text string) {
	must(t, s.Claim(container))
	w := segments.NewWriter(s.Dir(container), segments.Stdout, s.StreamLimitBytes())
	_, err := w.Write([]byte(text))
	must(t, errors.Join(err, w.Close()))
}

func (s *Store) text(t *testing.T, container string) string {
	var out bytes.Buffer
	cursor := client.LogCursor{Receive: client.CopyOutput(&out, &out)}
	must(t, s.Read(t.Context(), &api.ReadLogsRequest{ContainerId: container, Follow: true}, forgotten, cursor.Take))
	return out.String()
}

func TestN3EveryByteIsDeliveredOnceOrCountedInACut(t *testing.T) {
	parent := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(parent, "")
		must(t, err)
		limit := rapid.Int64Range(4, 200).Draw(t, "limit")
		s, id := &Store{Config{Dir: dir}}, "container_e01_1_0001_01_000001"
		must(t, s.Claim(id))
		w := segments.NewWriter(s.Dir(id), segments.Stderr, limit)
		defer w.Close()
		var written []byte
		var seen int64
		cursor := client.LogCursor{Receive: func(o client.Output) error {
			if seen += o.DroppedBytes; !bytes.HasPrefix(written[seen:], o.Data) || o.DroppedBytes > 0 && int64(len(written))-seen < limit/4*3 {
				t.Fatalf("at %d of %d: %+v", seen, len(written), o)
			}
			seen += int64(len(o.Data))
			return nil
		}}
		for _, piece := range rapid.SliceOfN(rapid.SliceOfN(rapid.Byte(), 0, 100), 1, 8).Draw(t, "pieces") {
			_, err := w.Write(piece)
			must(t, err)
			written = append(written, piece...)
			if kept := len(s.StderrTail(id, 1000)); int64(kept) > limit {
				t.Fatalf("%d bytes are kept", kept)
			}
			if rapid.Bool().Draw(t, "read") {
				must(t, s.Read(t.Context(), &api.ReadLogsRequest{ContainerId: id, StderrOffset: seen}, forgotten, cursor.Take))
				if seen != int64(len(written)) {
					t.Fatalf("read to %d of %d", seen, len(written))
				}
			}
		}
	})
}

func TestSweepDropsTheOldestFirstAndNothingThatRuns(t *testing.T) {
	s := &Store{Config{Dir: t.TempDir(), ContainerLimitBytes: 1 << 20, TotalLimitBytes: 1 << 30, Retention: time.Hour}}
	text := strings.Repeat("x", 100<<10)
	old, inOld := ids(1, 1)
	_, silent := ids(1, 2)
	live, ended := ids(2, 1)
	_, running := ids(2, 2)
	for _, container := range []string{inOld, ended, running} {
		s.write(t, container, text)
	}
	s.write(t, silent, "")
	must(t, s.Finish(old))
	if left, _ := s.Containers(old); !slices.Equal(left, []string{inOld}) || !s.Claimed(silent) || !slices.Equal(s.Unfinished(), []string{live}) {
		t.Errorf("after the end: %v, unfinished %v", left, s.Unfinished())
	}
	sweep := func(after time.Duration) {
		_, err := s.Sweep(time.Now().Add(after), func(id string) bool { return id == running })
		must(t, err)
	}
	if sweep(time.Minute); s.text(t, inOld) != text {
		t.Error("logs went before their time")
	}
	if sweep(2 * time.Hour); s.Claimed(inOld) || s.text(t, ended) != text {
		t.Error("retention did not take just the old application")
	}
	s.config.TotalLimitBytes = 1
	if sweep(0); !strings.Contains(s.text(t, ended), "100 KiB of earlier output was dropped") || s.text(t, running) != text {
		t.Errorf("over the limit: %.100q", s.text(t, ended))
	}
}

func TestAnArchiveReadsLikeTheNode(t *testing.T) {
	s, url := &Store{Config{Dir: t.TempDir(), ContainerLimitBytes: 2 << 20}}, "file://"+t.TempDir()
	application, container := ids(1, 1)
	s.write(t, container, strings.Repeat("0123456789\n", 200_000))
	must(t, s.Archive(t.Context(), application, url, "n1"))
	path, err := logarchive.Locate(url, application, "n1")
	must(t, err)
	var out bytes.Buffer
	cursor := client.LogCursor{Receive: client.CopyOutput(&out, &out)}
	must(t, logarchive.Read(t.Context(), path, func(_ string, chunk *api.LogChunk) error { return cursor.Take(chunk) }))
	if info, err := os.Stat(path.String()); err != nil || info.Mode() != 0o600 || out.String() != s.text(t, container) {
		t.Errorf("the archive (%v, %v) begins %.100q", info, err, &out)
	}
}

func TestSweepBoundsTheNumberOfEndedApplications(t *testing.T) {
	defer func(limit int) { maxEnded = limit }(maxEnded)
	maxEnded = 10
	s := &Store{Config{Dir: t.TempDir(), TotalLimitBytes: 1 << 40, Retention: time.Hour}}
	for number := range uint32(maxEnded + 5) {
		application, _ := ids(number+1, 1)
		must(t, os.Mkdir(s.applicationDir(application), 0o700))
		must(t, os.WriteFile(s.applicationDir(application)+"/"+finishedMark, nil, 0o600))
	}
	_, err := s.Sweep(time.Now(), nil)
	must(t, err)
	if left, _ := folders(s.config.Dir); len(left) != maxEnded {
		t.Errorf("%d applications are left", len(left))
	}
}
