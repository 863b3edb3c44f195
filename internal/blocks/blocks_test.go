package blocks

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/apptls"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// write stores blocks in turn in partitions 0 and 2 of 3, and returns each partition's.
func write(t *testing.T, dir string, task int64, blocks, size int) (partitions [3][]Block) {
	w := must(Create(dir, Name{7, task}, 3))
	random := rand.NewChaCha8([32]byte{byte(task)})
	for i := range blocks {
		data := make([]byte, size)
		if i%3 == 2 {
			must(random.Read(data))
		}
		if err := w.Write(i%2*2, data, i); err != nil {
			t.Fatal(err)
		}
		partitions[i%2*2] = append(partitions[i%2*2], Block{string(data), i})
	}
	must(w.Finish())
	return partitions
}

func readAll(r io.Reader) (blocks []Block, err error) {
	var decoder Decoder
	for {
		block, err := decoder.Read(r)
		if errors.Is(err, io.EOF) {
			return blocks, nil
		} else if err != nil {
			return nil, err
		}
		blocks = append(blocks, block)
	}
}

func readLocal(dir string, first, end int) ([]Block, error) {
	section, err := NewReader(1<<20).Open(folderAt(dir), Name{7, 1}, first, end)
	if err != nil {
		return nil, err
	}
	defer section.Close()
	return readAll(section)
}

func TestEveryDamagedOrMissingByteIsNoticed(t *testing.T) {
	dir := t.TempDir()
	want := write(t, dir, 1, 3, 300)
	if got := must(readLocal(dir, 0, 3)); !slices.Equal(got, slices.Concat(want[:]...)) {
		t.Fatal("the blocks changed")
	}
	for _, path := range must(filepath.Glob(dir + "/*")) {
		whole := must(os.ReadFile(path))
		if len(whole) > 500 {
			t.Errorf("%s takes %d bytes: zeros were not compressed", path, len(whole))
		}
		for i := range whole {
			flipped := slices.Clone(whole)
			flipped[i] ^= 0x10
			for _, damaged := range [][]byte{flipped, whole[:i]} {
				must(0, os.WriteFile(path, damaged, 0o600))
				if _, err := readLocal(dir, 0, 3); err == nil {
					t.Fatalf("damage at byte %d of %s went unnoticed", i, path)
				}
			}
		}
		must(0, os.WriteFile(path, whole, 0o600))
	}
}

type server struct {
	address  string
	accepted atomic.Int32
	net.Listener
	stop func()
}

func (s *server) Accept() (net.Conn, error) {
	conn, err := s.Listener.Accept()
	if err == nil {
		s.accepted.Add(1)
	}
	return conn, err
}

func serve(t *testing.T, address, dir string, identity *apptls.Identity) *server {
	s := &server{Listener: must(net.Listen("tcp", address))}
	s.address = s.Addr().String()
	app := Application{identity, func(_, file string) (*os.File, error) { return os.Open(filepath.Join(dir, file)) }}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		Serve(ctx, s, func(name string) (Application, bool) { return app, name == identity.Name() })
	}()
	s.stop = func() { cancel(); <-done }
	t.Cleanup(s.stop)
	return s
}

func newIdentity() *apptls.Identity { return must(apptls.NewIdentity(apptls.NewSecret())) }

func TestFetchesOverOneConnection(t *testing.T) {
	dir, identity := t.TempDir(), newIdentity()
	outputs := [][3][]Block{write(t, dir, 1, 9, 50_000), write(t, dir, 2, 0, 0), write(t, dir, 3, 2, 0)}
	s := serve(t, "127.0.0.1:0", dir, identity)
	client := NewClient(identity, 0)
	defer client.Close()
	for _, span := range [][2]int{{0, 1}, {1, 2}, {0, 3}} {
		stream := client.Fetch(t.Context(), s.address, Request{Executor: "1", Shuffle: 7, First: span[0], End: span[1], Tasks: []int64{1, 2, 3}})
		for i, output := range outputs {
			if !slices.Equal(must(readAll(stream)), slices.Concat(output[span[0]:span[1]]...)) {
				t.Errorf("partitions %v of output %d changed", span, i)
			}
		}
		stream.Close()
	}
	if n := s.accepted.Load(); n != 1 {
		t.Errorf("%d connections", n)
	}
}

func TestResumesAfterTheServerRestarts(t *testing.T) {
	dir, identity := t.TempDir(), newIdentity()
	want := write(t, dir, 1, 60, 1<<20) // more than the sockets can buffer
	s := serve(t, "127.0.0.1:0", dir, identity)
	client := NewClient(identity, time.Minute)
	defer client.Close()
	stream := client.Fetch(t.Context(), s.address, Request{Executor: "1", Shuffle: 7, End: 3, Tasks: []int64{1}})
	defer stream.Close()
	first := must(new(Decoder).Read(stream))
	s.stop()
	restarted := serve(t, s.address, dir, identity)
	if got := append([]Block{first}, must(readAll(stream))...); !slices.Equal(got, slices.Concat(want[:]...)) {
		t.Error("the blocks changed")
	}
	if restarted.accepted.Load() == 0 {
		t.Error("the restart went unexercised")
	}
}

func TestRefusals(t *testing.T) {
	dir, identity := t.TempDir(), newIdentity()
	write(t, dir, 1, 1, 1)
	s := serve(t, "127.0.0.1:0", dir, identity)
	for want, try := range map[string]struct {
		identity *apptls.Identity
		request  Request
	}{
		"tls":                    {newIdentity(), Request{Executor: "1", Shuffle: 7, End: 1, Tasks: []int64{1}}},
		"no such file":           {identity, Request{Executor: "1", Shuffle: 7, End: 1, Tasks: []int64{2}}},
		"not an executor's name": {identity, Request{Executor: "..", Shuffle: 7, End: 1, Tasks: []int64{1}}},
		"index is damaged":       {identity, Request{Executor: "1", Shuffle: 7, End: 1 << 30, Tasks: []int64{1}}},
	} {
		stream := NewClient(try.identity, 0).Fetch(t.Context(), s.address, try.request)
		if _, err := readAll(stream); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		stream.Close()
	}
}
