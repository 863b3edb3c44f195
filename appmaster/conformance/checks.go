package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/events"
)

// expect runs a job, each of whose tasks should return what want says.
func expect(c *appmaster.Context, args taskArgs, want func(partition int) string) error {
	outcome, err := tasks.Run(c, args)
	if err != nil {
		return err
	}
	if len(outcome.Results) != args.Count {
		return fmt.Errorf("%d results from %d tasks", len(outcome.Results), args.Count)
	}
	for partition, result := range outcome.Results {
		if string(result) != want(partition) {
			return fmt.Errorf("task %d returned %.40q, want %.40q", partition, result, want(partition))
		}
	}
	return nil
}

func checkTasks(c *appmaster.Context) error { return expect(c, taskArgs{Count: 3000}, strconv.Itoa) }

func checkRetry(c *appmaster.Context) error {
	return expect(c, taskArgs{Count: 5, Do: failFirstTry}, strconv.Itoa)
}

func checkCommit(c *appmaster.Context) error {
	return expect(c, taskArgs{Count: 20, Do: commit}, strconv.Itoa)
}

func checkBarrier(c *appmaster.Context) error {
	return expect(c, taskArgs{Count: 2, Do: meet}, func(int) string { return "01" })
}

func checkLargeData(c *appmaster.Context) error {
	data := bytes.Repeat([]byte("0123456789"), 600_000)
	return expect(c, taskArgs{Count: 3, Do: returnData, Data: data}, func(int) string { return string(data) })
}

func checkShuffle(c *appmaster.Context) error {
	const n = 10_000
	want := make([]int, residues)
	for i := range n {
		want[i%residues] += i
	}
	sums, err := sumByResidue.Run(c, n)
	got := make([]int, residues)
	for _, sum := range sums {
		got[sum.Key] = sum.Value
	}
	if err == nil && (len(sums) != residues || !slices.Equal(got, want)) {
		return fmt.Errorf("the sums are %v, want %v", sums, want)
	}
	return err
}

func checkPanic(c *appmaster.Context) error {
	_, err := tasks.Run(c, taskArgs{Count: 2, Do: panicInSecond})
	for _, want := range []string{"task 1 failed", "panic: on purpose", "jobs.go:"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			return fmt.Errorf("the job's error does not mention %q: %w", want, err)
		}
	}
	return nil
}

// once calls f on the next event of a type.
func once(c *appmaster.Context, kind events.Type, f func()) {
	var heard atomic.Bool
	c.Listen(func(event events.Event) {
		if event.Type == kind && event.Error == "" && !heard.Swap(true) {
			f()
		}
	})
}

func checkCancel(c *appmaster.Context) error {
	ctx, cancel := context.WithCancel(c)
	defer cancel()
	once(c, events.TaskEnded, cancel)
	if _, err := tasks.Run(c.WithContext(ctx), taskArgs{Count: 50, Do: hangButFirst}); !errors.Is(err, context.Canceled) {
		return fmt.Errorf("the job was not cancelled: %w", err)
	}
	return checkBarrier(c)
}

func checkConcurrentJobs(c *appmaster.Context) error {
	var jobs errgroup.Group
	for range 8 {
		jobs.Go(func() error { return checkShuffle(c) })
	}
	return jobs.Wait()
}

func checkCredentials(c *appmaster.Context) error {
	issued := 0
	err := c.RenewCredentials(func(context.Context) (appmaster.Credentials, error) {
		if issued++; issued == 1 {
			return appmaster.Credentials{Variables: map[string]string{credentialVariable: "old"}, Expires: time.Now()}, nil
		}
		return appmaster.Credentials{Variables: map[string]string{credentialVariable: "new"}}, nil
	})
	for err == nil && expect(c, taskArgs{Count: 4, Do: returnCredential}, func(int) string { return "new" }) != nil {
		err = c.Err()
	}
	return err
}

func someExecutor(c *appmaster.Context) (string, error) {
	outcome, err := tasks.Run(c, taskArgs{Count: 1, Do: returnExecutor})
	if err != nil {
		return "", err
	}
	return string(outcome.Results[0]), nil
}

// The barrier at the end of these two needs both cores again.

func checkKill(c *appmaster.Context) error {
	victim, err := someExecutor(c)
	if err != nil {
		return err
	}
	once(c, events.StageStarted, func() { c.KillExecutor(victim, "on purpose") })
	if err := expect(c, taskArgs{Count: 8, Do: hangOnExecutor, Data: []byte(victim)}, strconv.Itoa); err != nil {
		return err
	}
	return errors.Join(checkBarrier(c), checkShuffle(c))
}

func checkDecommission(c *appmaster.Context) error {
	leaver, err := someExecutor(c)
	if err != nil {
		return err
	}
	c.DecommissionExecutor(leaver, "on purpose")
	if err := expect(c, taskArgs{Count: 8, Do: hangOnExecutor, Data: []byte(leaver)}, strconv.Itoa); err != nil {
		return err
	}
	return checkBarrier(c)
}
