//go:build !soak

package resourcemanager

import (
	"testing"

	"go.uber.org/goleak"
)

// Raft abandons the proposals that it has queued when it shuts down.
func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreTopFunction("github.com/hashicorp/raft.(*deferError).Error"))
}
