//go:build hdfs

package hdfs_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/formats/formattest"
	"github.com/bobbin-cluster/bobbin/internal/formats/split"
	"github.com/bobbin-cluster/bobbin/internal/storage"
	"github.com/bobbin-cluster/bobbin/internal/storage/storagetest"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"

	_ "github.com/bobbin-cluster/bobbin/internal/storage/hdfs"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

func TestHDFS(t *testing.T) {
	address := storagetest.StartHDFS(t)
	t.Setenv("HADOOP_CONF_DIR", "")
	t.Setenv("HADOOP_USER_NAME", "")
	root, err := storage.Process.Resolve("hdfs://"+address+"/test", "")
	if err != nil {
		t.Fatal(err)
	}
	storagetest.Run(t, root)

	as := func(env map[string]string, url string) (storage.Path, error) {
		client := storage.NewClient(func(name string) string { return env[name] })
		t.Cleanup(func() { client.Close() })
		return client.Resolve(url, "")
	}
	const blocks = 24
	file := root.Join("blocks")
	storagetest.Put(t, file, strings.Repeat("x", blocks<<20))

	t.Run("SplitsFollowBlocks", func(t *testing.T) {
		splits, err := split.Plan(t.Context(), file, split.Options{Size: 1 << 20})
		if err != nil || len(splits) != blocks {
			t.Fatalf("got %d splits, %v", len(splits), err)
		}
		held := map[string]int{}
		for i, s := range splits {
			hosts := slices.DeleteFunc(s.Hosts, func(host string) bool { return !slices.Contains(storagetest.DataNodes, host) })
			if len(s.Pieces) != 1 || s.Pieces[0].Start != int64(i)<<20 || len(hosts) == 0 {
				t.Fatalf("split %d is %+v", i, s)
			}
			held[strings.Join(hosts, " and ")]++
		}
		if held[storagetest.DataNodes[0]]+held[storagetest.DataNodes[1]] != blocks {
			t.Errorf("each block has one replica, but the splits prefer %v", held)
		}
	})

	t.Run("ANameServiceWithADeadMember", func(t *testing.T) {
		var properties string
		for name, value := range map[string]string{
			"fs.defaultFS": "hdfs://prod", "dfs.nameservices": "prod", "dfs.ha.namenodes.prod": "a,b",
			"dfs.namenode.rpc-address.prod.a": storagetest.DeadAddress(t), "dfs.namenode.rpc-address.prod.b": address,
		} {
			properties += fmt.Sprintf("<property><name>%s</name><value>%s</value></property>", name, value)
		}
		conf := filepath.Dir(formattest.Write(t, t.TempDir(), "hdfs-site.xml", "<configuration>"+properties+"</configuration>"))
		for _, url := range []string{"hdfs://prod/test/blocks", "hdfs:///test/blocks"} {
			p, err := as(map[string]string{"HADOOP_CONF_DIR": conf}, url)
			if err != nil {
				t.Fatal(err)
			}
			if located, err := p.Blocks(t.Context()); err != nil || len(located) != blocks {
				t.Errorf("%s has %d blocks, %v", url, len(located), err)
			}
		}
	})

	t.Run("Errors", func(t *testing.T) {
		p, _ := as(map[string]string{"HADOOP_USER_NAME": "stranger"}, root.Join("theirs").String())
		formattest.WantError(t, p.MkdirAll(t.Context()), "/test/theirs", "permission denied")
		_, err := as(nil, "hdfs://"+storagetest.DeadAddress(t)+"/x")
		formattest.WantError(t, err, "connection refused")
	})

	t.Run("Jobs", func(t *testing.T) { storagetest.RunJobs(t, root.Join("jobs")) })
}
