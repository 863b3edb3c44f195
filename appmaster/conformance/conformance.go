// Package conformance checks a cluster manager by running real jobs through it.
//
// A manager's test calls [Run]. Its executors are the test binary, so TestMain must call
// [appmaster.Init] first. For cluster mode, submit a program whose driver calls [Check].
package conformance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster"
)

// patience bounds each check. It allows for a batch system that is slow to start executors.
const patience = 2 * time.Minute

var checks = []struct {
	name string
	run  func(*appmaster.Context) error
}{
	{"EveryTaskRunsAndReturnsInOrder", checkTasks},
	{"ShufflesCrossExecutors", checkShuffle},
	{"LargeArgumentsAndResultsArriveWhole", checkLargeData},
	{"AFailedTaskIsRetried", checkRetry},
	{"APanicFailsTheJobWithItsStack", checkPanic},
	{"CancellingFreesTheCores", checkCancel},
	{"JobsRunAtOnce", checkConcurrentJobs},
	{"TasksMayCommit", checkCommit},
	{"BarrierTasksMeet", checkBarrier},
	{"RenewedCredentialsReachTasks", checkCredentials},
	{"AKilledExecutorIsReplaced", checkKill},
	{"ADecommissionedExecutorIsReplaced", checkDecommission},
	{"TheAttemptIsCurrent", (*appmaster.Context).ConfirmAttempt},
}

// Run starts a driver, runs each check as a subtest, and closes the driver. The master
// must be able to supply two cores.
func Run(t *testing.T, options appmaster.Options) {
	t.Helper()
	conf := map[string]string{"task.max-failures": "4"}
	maps.Copy(conf, options.Conf)
	options.Conf = conf
	c, err := appmaster.NewContext(context.Background(), options)
	if err != nil {
		t.Fatal(err)
	}
	for _, check := range checks {
		t.Run(check.name, func(t *testing.T) {
			if err := within(c, check.run); err != nil {
				t.Error(err)
			}
		})
	}
	if err := c.Close(); err != nil {
		t.Errorf("closing the driver: %v", err)
	}
	if _, err := tasks.Run(c, taskArgs{Count: 1}); err == nil {
		t.Error("a job ran after the driver was closed")
	}
}

// Check runs the checks on a driver that has two cores and retries its tasks.
func Check(c *appmaster.Context) (err error) {
	for _, check := range checks {
		if failure := within(c, check.run); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", check.name, failure))
		}
	}
	return err
}

func within(c *appmaster.Context, check func(*appmaster.Context) error) error {
	ctx, cancel := context.WithTimeout(c, patience)
	defer cancel()
	return check(c.WithContext(ctx))
}
