package nodes

import (
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func TestDevicesAreHandedOutByIDAndNeverShared(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		n.start("--resource=gpu=3", "--device=fpga=a,b")
		a := n.submit()
		start := func(named map[string]int64, want string) *container {
			t.Helper()
			spec := script(`echo "${CUDA_VISIBLE_DEVICES-unset}/$BOBBIN_DEVICES_FPGA"; exec sleep 600`)
			spec.Env = map[string]string{"CUDA_VISIBLE_DEVICES": "0,1,2"}
			c := a.startSized(&api.Resources{Cores: 1, MemoryBytes: 64 * units.MiB, Named: named}, spec)
			if got := c.lines(1)[0]; got != want {
				t.Errorf("%v are %q, want %q", named, got, want)
			}
			return c
		}
		first := start(map[string]int64{"gpu": 2, "fpga": 1}, "0,1/a")
		n.end(syscall.SIGKILL)
		n.restart()
		start(map[string]int64{"gpu": 1, "fpga": 1}, "2/b")
		start(nil, "/")
		first.release()
		start(map[string]int64{"gpu": 1}, "0/")
	})
}
