//go:build chaos && linux

package chaos

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

const numbers, arrayTasks = 5000, 12

// job is a submitter, and a check of what it leaves at a path.
type job struct {
	kind, how string
	command   func(ctx context.Context, name, out string) *exec.Cmd
	check     func(out string, succeeded bool) error
	// unconfirmed is for a submitter whose success the cluster may not have heard of.
	unconfirmed bool
}

func (c *cluster) masters() []string {
	return []string{"yarn", "standalone://" + strings.Join(c.admin.Addresses(), ",")}
}

// nativeJob runs a command of bobbin's under any master, in either mode.
func (c *cluster) nativeJob(random *rand.Rand, kind string, args func(out string) []string, check func(string, bool) error) job {
	master, mode := pick(random, c.masters()), pick(random, []string{"client", "cluster", "cluster"})
	return job{kind: kind, how: master[:4] + ", " + mode + " mode", check: check, command: func(ctx context.Context, name, out string) *exec.Cmd {
		return c.bobbin(ctx, slices.Insert(args(out), 1, "--name", name, "--master", master, "--deploy-mode", mode, "--num-executors", "2",
			"--conf", "driver.max-attempts=10", "--conf", "task.max-failures=10")...)
	}}
}

func (c *cluster) datasetJob(random *rand.Rand) job {
	dealing := pick(random, []string{"steady", "random"})
	return c.nativeJob(random, "dataset job", func(out string) []string {
		return []string{"submit", program("deal"), dealing, fmt.Sprint(numbers), out}
	}, checkDealt)
}

// checkDealt wants the output whole, or absent if the job did not succeed.
func checkDealt(out string, succeeded bool) error {
	if _, err := os.Stat(out); errors.Is(err, fs.ErrNotExist) && !succeeded {
		return nil
	}
	if _, err := os.Stat(out + "/_SUCCESS"); err != nil {
		return err
	}
	parts, _ := filepath.Glob(out + "/part-*")
	return checkNumbers(parts...)
}

func checkNumbers(parts ...string) error {
	var seen []int
	for _, part := range parts {
		text, err := os.ReadFile(part)
		if err != nil {
			return err
		}
		for _, line := range strings.Fields(string(text)) {
			n, err := strconv.Atoi(line)
			if err != nil {
				return err
			}
			seen = append(seen, n)
		}
	}
	slices.Sort(seen)
	if lines := len(seen); lines != numbers || len(slices.Compact(seen)) != numbers || seen[0] != 0 || seen[numbers-1] != numbers-1 {
		return fmt.Errorf("%d lines, which are not each number below %d once", lines, numbers)
	}
	return nil
}

// arrayJob's tasks each leave a daemon behind, which the cluster has to end.
func (c *cluster) arrayJob(random *rand.Rand) job {
	const script = `setsid sleep 9999 >/dev/null 2>&1 & sleep 1; mkdir -p "$0"; echo $((BOBBIN_INDEX * BOBBIN_INDEX)) >"$0/.$$"; mv "$0/.$$" "$0/$BOBBIN_INDEX"`
	args := func(out string) []string {
		return []string{"run", "--array", fmt.Sprint("1-", arrayTasks), "--retries", "5", "--", "sh", "-ec", script, out}
	}
	return c.nativeJob(random, "array", args, func(out string, succeeded bool) error {
		for i := 1; succeeded && i <= arrayTasks; i++ {
			if text, err := os.ReadFile(fmt.Sprint(out, "/", i)); string(text) != fmt.Sprintln(i*i) {
				return fmt.Errorf("task %d wrote %q (%v)", i, text, err) //nolint:errorlint // It may be nil.
			}
		}
		return nil
	})
}

// work runs jobs one after another, and kills a few of them.
func (c *cluster) work(ctx context.Context, random *rand.Rand, next func(*rand.Rand) job) {
	for ctx.Err() == nil {
		j, name := next(random), fmt.Sprintf("job-%08x", random.Uint32())
		out := filepath.Join(c.dir, name)
		limit, cancel := context.WithTimeout(context.Background(), patience)
		if random.IntN(6) == 0 {
			go c.killByName(limit, name, time.Duration(random.IntN(10_000))*time.Millisecond)
		}
		output, err := j.command(limit, name, out).CombinedOutput()
		hung := limit.Err() != nil
		cancel()
		app := c.byName(name)
		what := fmt.Sprintf("%s %s %s (%s, %s)", stamp(), j.kind, name, j.how, app.GetId())
		if hung {
			c.t.Errorf("%s hung:\n%s\n%v", what, output, app)
			c.killByName(context.Background(), name, 0)
		}
		if app != nil {
			app = c.awaitEnd(app.Id)
		}
		c.judge(j, what, app, err == nil, string(output))
		if err := j.check(out, err == nil || app.GetState() == api.ApplicationState_APPLICATION_STATE_FINISHED); err != nil {
			c.t.Errorf("%s gave a wrong answer: %v\n%s", what, err, output)
		} else {
			os.RemoveAll(out)
		}
	}
}

var javaNoise = regexp.MustCompile(`(?m)^(\tat |.* INFO ).*\n`)

// judge compares what the submitter was told with what the cluster recorded.
func (c *cluster) judge(j job, what string, app *api.Application, succeeded bool, output string) {
	switch state := app.GetState(); {
	case succeeded && state != api.ApplicationState_APPLICATION_STATE_FINISHED && !j.unconfirmed:
		c.t.Errorf("%s exited with 0, but is %v\n%s", what, app, output)
	case succeeded:
		c.count(j.kind + "s that gave the right answer")
	case state == api.ApplicationState_APPLICATION_STATE_KILLED:
		c.count(j.kind + "s that were killed")
	case app != nil && app.Diagnostics == "" || app == nil && output == "":
		c.t.Errorf("%s failed without a cause: %v\n%s", what, app, output)
	default:
		c.count(j.kind + "s that failed with a cause")
		output = javaNoise.ReplaceAllString(output, "")
		c.t.Logf("%s failed: %s\n%s", what, app.GetDiagnostics(), output[max(0, len(output)-1000):])
	}
}

func (c *cluster) byName(name string) (found *api.Application) {
	c.await("the list of applications", func(ctx context.Context) error {
		apps, err := c.admin.List(ctx, nil)
		apps = slices.DeleteFunc(apps, func(app *api.Application) bool { return app.Name != name })
		if len(apps) > 1 {
			c.t.Errorf("one submit made %d applications: %v", len(apps), apps)
		}
		if len(apps) > 0 {
			found = apps[0]
		}
		return err
	})
	return found
}

func (c *cluster) killByName(ctx context.Context, name string, after time.Duration) {
	if sleep(ctx, after); ctx.Err() == nil {
		if app := c.byName(name); app != nil {
			_, _ = c.admin.Kill(ctx, app.Id)
		}
	}
}

func (c *cluster) awaitEnd(id string) (app *api.Application) {
	c.await(id+" to end", func(ctx context.Context) (err error) {
		app, err = c.admin.Wait(ctx, id)
		return err
	})
	return app
}
