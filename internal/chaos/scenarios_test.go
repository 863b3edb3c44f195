//go:build chaos && linux

package chaos

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/inject"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// TestScenarios makes the faults whose moment matters, which chance seldom hits.
func TestScenarios(t *testing.T) {
	c := newCluster(t)
	c.leaderAnHourOff("1h")
	c.leaderAnHourOff("-1h")
	c.silentLeader("frozen", func(m *machine) func() { return freeze(m.process.Pid) })
	c.silentLeader("cut off", (*machine).isolate)
	c.successDuringAnOutage()
}

func (c *cluster) leaderAnHourOff(skew string) {
	began := time.Now()
	sentinel := c.postSentinel(30 * time.Minute)
	m := c.managers[0]
	m.kill()
	m.start(inject.EnvSkew + "=" + skew)
	c.awaitManagers()
	c.await("the wrong clock to lead", func(ctx context.Context) error {
		if c.leader() == m {
			return nil
		}
		return errors.Join(errors.New("it follows"), run(c.bobbin(ctx, "cluster", "transfer", m.name)))
	})
	c.relieve(sentinel, began)
	killDaemon(nil, m)()
	c.awaitManagers()
}

// silentLeader wants a call that was sent to the old leader answered soon after there is a new one.
func (c *cluster) silentLeader(how string, silence func(*machine) func()) {
	old, caller, witness := c.leader(), c.connect(), c.connect()
	_, err := caller.List(c.t.Context(), nil)
	c.must(err)
	defer c.awaitManagers()
	defer silence(old)()
	began := time.Now()
	var elected time.Duration
	var electing sync.WaitGroup
	electing.Go(func() {
		_, err := witness.List(c.t.Context(), nil) // It has no connection to cling to.
		elected = time.Since(began)
		c.must(err)
	})
	_, err = caller.List(c.t.Context(), nil)
	c.must(err)
	answered := time.Since(began)
	electing.Wait()
	c.t.Logf("with the leader %s, a new client was served after %s, and an old one after %s", how, elected, answered)
	if answered > elected+5*time.Second {
		c.t.Error("the old client stayed with the silent leader")
	}
}

// successDuringAnOutage has programs return while the managers are down, for longer than any call's patience.
func (c *cluster) successDuringAnOutage() {
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	var jobs sync.WaitGroup
	for _, master := range c.masters() {
		for _, mode := range []string{"client", "cluster"} {
			name := master[:4] + "-" + mode
			gate := filepath.Join(c.dir, name+".gate")
			jobs.Go(func() {
				output, err := c.bobbin(ctx, "submit", "--name", name, "--master", master, "--deploy-mode", mode, "--num-executors", "1",
					program("deal"), "steady", "10", filepath.Join(c.dir, name), gate).CombinedOutput()
				app := c.awaitEnd(c.byName(name).GetId())
				if err != nil || app.FinalStatus != api.FinalStatus_FINAL_STATUS_SUCCEEDED || len(app.Attempts) != 1 {
					c.t.Errorf("%s: %v, and recorded as %v\n%s", name, err, app, output)
				}
			})
			c.await(name+" to reach its gate", func(context.Context) error { _, err := os.Stat(gate); return err })
		}
	}
	for _, m := range c.managers {
		m.kill()
	}
	c.sh("rm " + c.dir + "/*.gate")
	sleep(ctx, 70*time.Second)
	for _, m := range c.managers {
		m.start()
	}
	jobs.Wait()
}
