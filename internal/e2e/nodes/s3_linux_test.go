//go:build s3

package nodes

import (
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/storage/storagetest"

	_ "github.com/bobbin-cluster/bobbin/internal/storage/s3"
)

func TestFilesAndLogsOnSeaweedFS(t *testing.T) {
	env := storagetest.StartSeaweedFS(t)
	onEachKind(t, func(t *testing.T, n *node) {
		dir := "s3://data/" + string(n.kind)
		// Neither the daemon's key nor the cached copy may stand in for the user's key.
		checkStore(t, n, dir+"/files", dir+"/logs", env, func(c *container) { c.expect(launchFailed, -1, "set AWS_ACCESS_KEY_ID") })
	})
}
