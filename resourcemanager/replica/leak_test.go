package replica

import (
	"testing"

	"go.uber.org/goleak"
)

// Raft never answers the proposals that it has queued when it shuts down, and a wait for one cannot be given up.
func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreTopFunction("github.com/hashicorp/raft.(*deferError).Error"))
}
