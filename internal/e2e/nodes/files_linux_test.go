package nodes

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func TestAFileIsFetchedOnceAndOnlyForItsOwner(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		n.start()
		ann, bob := n.submitAs("ann"), n.submitAs("bob")
		file := ann.upload("lib/data", []byte("ann's"))
		var readers []*container
		for range 5 {
			readers = append(readers, ann.start(script(`cat lib/data; ! (echo more >>lib/data)`, file)))
		}
		for _, reader := range readers {
			reader.expectOutput("ann's")
		}
		if fetches := n.metric("cache_fetches_total"); fetches != "1" {
			t.Error("fetches:", fetches)
		}
		bob.start(script("cat lib/data", file)).expect(launchFailed, -1, `cannot fetch "lib/data"`)
		// Nor does the hash help beside a URL that he can read.
		decoy := &api.LocalFile{Name: "lib/data", Sha256: file.GetSha256(), Url: n.WriteFile("decoy", "his own")}
		bob.start(script("cat lib/data", decoy)).expect(launchFailed, -1, "its SHA-256 is")

		n.end(syscall.SIGKILL)
		n.restart()
		if ann.start(script("cat lib/data", file)).expectOutput("ann's"); n.metric("cache_fetches_total") != "0" {
			t.Error("the cache did not outlive a restart")
		}
	})
}

func TestTheCacheIsBoundedAndKeepsWhatIsInUse(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		n.start("--cache-size=1m")
		a := n.submit()
		third := func(fill byte) *api.LocalFile { return a.upload("data", bytes.Repeat([]byte{fill}, 300*units.KiB)) }
		inUse := a.start(script(`readlink data; exec sleep 600`, third(0))).lines(1)[0]
		for fill := range byte(4) {
			a.start(script("cat data >/dev/null", third(fill+1))).output()
		}
		testcluster.Eventually(t, "an eviction", func() bool {
			cached, _ := filepath.Glob(n.dir + "/cache/*/data")
			return len(cached) == 3
		})
		if len(readFile(inUse)) != 300*units.KiB {
			t.Error("a file in use was evicted")
		}
		a.start(script("true", a.upload("huge", make([]byte, 2*units.MiB)))).expect(launchFailed, -1, "larger than the node's cache, 1 MiB")
	})
}

// member is a file with a body or, with a kind, a link to the body.
type member struct {
	name, body string
	kind       byte
}

func tarball(members ...member) []byte {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for _, m := range members { // Nothing fails to write to memory.
		if m.kind != 0 {
			_ = archive.WriteHeader(&tar.Header{Name: m.name, Typeflag: m.kind, Linkname: m.body})
			continue
		}
		_ = archive.WriteHeader(&tar.Header{Name: m.name, Size: int64(len(m.body)), Mode: 0o755})
		_, _ = archive.Write([]byte(m.body))
	}
	_, _ = archive.Close(), zipped.Close()
	return packed.Bytes()
}

func TestABadArchiveFailsItsContainerAlone(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		n.start("--cache-size=1m")
		a, target := n.submit(), filepath.Join(n.shared, "target")
		bystander := a.start(script(waiter)).process()
		unpack := func(content []byte) *container {
			file := a.upload("env", content)
			file.Archive = true
			return a.start(script("cat env/bin/tool", file))
		}
		const outside = "points outside its folder"
		for _, c := range []struct {
			content []byte
			words   string
		}{
			{tarball(member{"../../../../target", "", 0}), outside},
			{tarball(member{target, "", 0}), outside},
			{tarball(member{"out", n.shared, tar.TypeSymlink}, member{"out/target", "", 0}), outside},
			{tarball(member{"zeros", strings.Repeat("\x00", 3*units.MiB), 0}), "unpacks to more than 1 MiB"},
			{[]byte("plain text"), "not a whole zip, tar or gzipped tar"},
		} {
			unpack(c.content).expect(launchFailed, -1, c.words)
		}
		left, _ := os.ReadDir(n.dir + "/cache")
		if _, err := os.Lstat(target); err == nil || len(left) > 0 || !alive(bystander) {
			t.Errorf("outside: %v; in the cache: %v; bystander alive: %v", err, left, alive(bystander))
		}
		unpack(tarball(member{"lib/tool", "good", 0}, member{"bin/tool", "../lib/tool", tar.TypeSymlink})).expectOutput("good")
	})
}
