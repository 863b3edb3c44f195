package e2e_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

func TestWrongCallsExitWith2(t *testing.T) {
	shell, noop := testcluster.NewShell(t), testcluster.Example(t, "noop")
	for want, flags := range map[string][]string{
		"must be at least 1":  {"--master", "local[0]"},
		"is not host:port":    {"--master", "yarn://"},
		"the forms are":       {"--master", "nobody"},
		"needs 1 core and":    {"--master", "local-cluster[1,1,1]"},
		"has no cluster mode": {"--master", "local", "--deploy-mode", "cluster"},
		"bobbin dev up":       {"--deploy-mode", "cluster"},
		"is not UTF-8":        {"--name", "\xff"},
	} {
		for _, args := range [][]string{submitWith(flags, noop, "1"), runWith(flags, "--", "true")} {
			if result := shell.MustFail(want, args...); result.Code != 2 {
				t.Errorf("%q: %s", args, result)
			}
		}
	}
	shell.MustFail("ran without a cluster", "app", "status", "local_1_abc")
}

func TestFirstMistakesAreNamed(t *testing.T) {
	shell, wordcount := testcluster.NewShell(t), testcluster.Example(t, "wordcount")
	if result := shell.MustFail("no such file", "submit", wordcount, "missing", "out"); strings.Count(result.Stderr, "wordcount: ") != 1 {
		t.Error(result)
	}
	shell.MustFail("is the working folder", "submit", wordcount, wordcount, ".")
	if err := os.Chmod(shell.WriteFile("windows.sh", "#!/bin/sh\r\ntrue\r\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	if result := shell.Run("run", "--", "./windows.sh"); result.Code != 126 || !strings.Contains(result.Stderr, "Unix line ends") {
		t.Error(result)
	}

	stack := shell.Run("submit", testcluster.Build(t, "internal/e2e/testdata/driver"), "panic").Stderr
	if !regexp.MustCompile(`driver/main.go:\d+\n$`).MatchString(stack) {
		t.Errorf("the stack does not end with the user's code: %s", stack)
	}

	script := shell.WriteFile(`say "a,b".txt`, "sent")
	if got := shell.MustRun("run", "--files", script, "--files", "windows.sh,"+wordcount, "--", "sh", "-c", "test -e windows.sh && cat say*"); got != "sent" {
		t.Errorf("got %q", got)
	}
}

func TestATaskThatExitsWith0FailsALocalJob(t *testing.T) {
	result := testcluster.NewShell(t).Run("submit", testcluster.Build(t, "internal/e2e/testdata/driver"), "task-exit")
	if result.Code != 1 || !strings.Contains(result.Stderr, "os.Exit(0) was called") {
		t.Error(result)
	}
}

func TestBothModesOfSubmitting(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Nodes: 1})
	for _, mode := range []string{"client", "cluster"} {
		flags := []string{"--deploy-mode", mode}
		t.Run(mode+" from a folder whose name is not UTF-8", func(t *testing.T) {
			shell := inFolder(t, c.Shell)
			shell.Dir = filepath.Dir(shell.WriteFile("caf\xe9/in", "a a"))
			shell.MustRun(submitWith(flags, "--files", "in", testcluster.Example(t, "wordcount"), "in", "out")...)
			if got := savedLines(t, filepath.Join(shell.Dir, "out")); !slices.Equal(got, []string{"a\t2\n"}) {
				t.Errorf("got %q", got)
			}
		})
		t.Run(mode+" refuses arguments and names that are not UTF-8", func(t *testing.T) {
			shell, noop := inFolder(t, c.Shell), testcluster.Example(t, "noop")
			for _, args := range [][]string{{noop, "caf\xe9"}, {"--files", shell.WriteFile("caf\xe9", ""), noop, "1"}} {
				if result := shell.MustFail(`"caf\xe9" is not UTF-8`, submitWith(flags, args...)...); result.Code != 2 {
					t.Error(result)
				}
			}
		})
		t.Run(mode+" exits with 0 only if the application succeeded", func(t *testing.T) {
			driver := testcluster.Build(t, "internal/e2e/testdata/driver")
			for behaviour, want := range map[string]string{"exit": "FINISHED", "goroutine-exit": "FAILED"} {
				result := c.In(t).Run(submitWith(flags, driver, behaviour)...)
				id := newestApplication(c.In(t)).ID
				c.In(t).Run("app", "wait", id)
				if app := newestApplication(c.In(t)); app.State != want || (result.Code == 0) != (want == "FINISHED") {
					t.Errorf("%s: it is %s after %s", behaviour, app.State, result)
				}
			}
		})
		t.Run(mode+" says each thing once", func(t *testing.T) {
			result := c.In(t).Run(runWith(flags, "--", "sh", "-c", "exit 7")...)
			said := regexp.MustCompile(`(?m)^(stage|waiting).*\n`).ReplaceAllString(result.Stderr, "")
			if result.Code != 7 || applicationName.ReplaceAllString(said, "ID") != "submitted ID\nbobbin: ID failed: exit code 7\n" {
				t.Error(result)
			}
		})
		t.Run(mode+" fails if the output is lost", func(t *testing.T) {
			result := c.In(t).SpawnProgram("/bin/sh", "-c", `"$0" run --deploy-mode "$1" -- echo hi >/dev/full`, testcluster.Bobbin(t), mode).Wait()
			if result.Code != 1 || !strings.Contains(result.Stderr, "no space left") {
				t.Error(result)
			}
		})
		t.Run(mode+" is killed by an interrupt", func(t *testing.T) {
			run := c.In(t).Spawn(runWith(flags, "--", "sh", "-c", "echo up; sleep 600")...)
			testcluster.Eventually(t, "the command", func() bool { return run.Stdout() != "" })
			run.Signal(os.Interrupt)
			if result, app := run.Wait(), newestApplication(c.In(t)); result.Code != 1 || app.State != "KILLED" {
				t.Errorf("it is %s after %s", app.State, result)
			}
		})
	}

	t.Run("both say when the cluster has gone", func(t *testing.T) {
		var runs []*testcluster.Process
		for _, mode := range []string{"client", "cluster"} {
			run := c.In(t).Spawn("run", "--deploy-mode", mode, "--", "sh", "-c", "echo up; sleep 600")
			testcluster.Eventually(t, "the command", func() bool { return run.Stdout() != "" })
			runs = append(runs, run)
		}
		c.In(t).Kill("rm1")
		c.In(t).LoseNode("node1")
		for _, run := range runs {
			testcluster.Eventually(t, "the reason", func() bool { return strings.Contains(run.Stderr(), "waiting: the cluster is unavailable") })
		}
	})
}
