//go:build hdfs

package nodes

import (
	osuser "os/user"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/storage/storagetest"

	_ "github.com/bobbin-cluster/bobbin/internal/storage/hdfs"
)

func TestFilesAndLogsOnHDFS(t *testing.T) {
	address := storagetest.StartHDFS(t)
	superuser, err := osuser.Current()
	must(t, err)
	onEachKind(t, func(t *testing.T, n *node) {
		dir := "hdfs://" + address + "/" + string(n.kind)
		checkStore(t, n, dir+"/files", dir+"/logs", map[string]string{"HADOOP_USER_NAME": superuser.Username}, canRead)
	})
}
