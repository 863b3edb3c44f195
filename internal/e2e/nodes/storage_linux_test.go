package nodes

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/storage"
	"github.com/bobbin-cluster/bobbin/internal/storage/storagetest"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func TestFilesAndLogsOnAFileSystem(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		checkStore(t, n, "file://"+filepath.Join(n.shared, "store"), "file://"+n.shared+"/logs", nil, canRead)
	})
}

func canRead(c *container) { c.expectOutput("changed since\n") }

// checkStore has a node fetch files from one URL and gather logs to another. The daemon
// and the user both hold the variables, except in one container, which checkBare judges.
func checkStore(t *testing.T, n *node, files, logs string, env map[string]string, checkBare func(*container)) {
	t.Helper()
	store := storage.NewClient(func(name string) string { return env[name] })
	defer store.Close()
	dir, err := store.Resolve(files, "")
	must(t, err)
	must(t, dir.Join("conf/sub").MkdirAll(t.Context()))
	storagetest.Put(t, dir.Join("conf/sub/file"), "in a folder\n")
	storagetest.Put(t, dir.Join("env.tgz"), string(tarball(member{"tool", "in an archive\n", 0})))
	storagetest.Put(t, dir.Join("data"), "plain\n")
	for name, value := range env {
		n.Env = append(n.Env, name+"="+value)
	}
	// Every container gets the endpoint, so that one without credentials still calls only our own server.
	n.start("--log-archive", logs, "--env=AWS_ENDPOINT_URL", "--env=AWS_REGION")

	a := n.submit()
	read := func(command string, files ...*api.LocalFile) *container {
		spec := script(command, files...)
		spec.Env = env
		return a.start(spec)
	}
	data := &api.LocalFile{Name: "data", Url: files + "/data"}
	all := []*api.LocalFile{data, {Name: "conf", Url: files + "/conf"}, {Name: "env", Url: files + "/env.tgz", Archive: true}}
	for range 2 {
		read("cat data conf/sub/file env/tool", all...).expectOutput("plain\nin a folder\nin an archive\n")
	}
	if fetches := n.metric("cache_fetches_total"); fetches != "3" {
		t.Error("fetches:", fetches)
	}
	storagetest.Put(t, dir.Join("data"), "changed since\n")
	read("cat data", data).expectOutput("changed since\n")
	checkBare(a.start(script("cat data", data)))
	stale := &api.LocalFile{Name: "data", Url: data.GetUrl(), Sha256: fmt.Sprintf("%x", sha256.Sum256([]byte("plain\n")))}
	read("true", stale).expect(launchFailed, -1, "its SHA-256 is")
	read("true", &api.LocalFile{Name: "data", Url: files + "/absent"}).expect(launchFailed, -1, "/absent")

	a.finish()
	fromNode := n.MustRun("logs", a.id)
	archive, err := store.Resolve(logs+"/"+a.id+"/n1.tar.gz", "")
	must(t, err)
	testcluster.Eventually(t, "the archive", func() bool {
		_, err := archive.Stat(t.Context())
		return err == nil
	})
	n.end(syscall.SIGKILL)
	if got := n.MustRun("logs", a.id); got != fromNode || !strings.Contains(got, "changed since\n") {
		t.Errorf("from the archive:\n%s\nfrom the node:\n%s", got, fromNode)
	}
	must(t, archive.RemoveAll(t.Context()))
	n.MustFail("the logs on node n1 are missing", "logs", a.id)
}
