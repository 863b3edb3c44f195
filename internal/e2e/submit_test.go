package e2e_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/appmaster/events"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

// submitted is what `app status -o json` and `app list -o json` say.
type submitted struct {
	ID, State, FinalStatus, Diagnostics string
	Containers                          []struct {
		ID, Role, Node, State string
		Pid                   int
	}
}

func newestApplication(c *testcluster.Cluster) (app submitted) {
	var apps []submitted
	c.JSON(&apps, "app", "list")
	c.JSON(&app, "app", "status", apps[0].ID)
	return app
}

// pairs lists the flags for each row of the table of pairs that needs Bobbin alone.
func pairs(c *testcluster.Cluster) map[string][]string {
	var managers []string
	for _, daemon := range c.Daemons() {
		if daemon.Role == "resourcemanager" {
			managers = append(managers, daemon.RPC)
		}
	}
	addresses := strings.Join(managers, ",")
	return map[string][]string{
		"local":              {"--master", "local[2]"},
		"local-cluster":      {"--master", "local-cluster[2,1,1024]"},
		"standalone client":  {"--master", "standalone://" + addresses},
		"standalone cluster": {"--master", "standalone://" + addresses, "--deploy-mode", "cluster"},
		"yarn client":        {},
		"yarn cluster":       {"--master", "yarn://" + addresses, "--deploy-mode", "cluster"},
	}
}

func submitWith(flags []string, args ...string) []string {
	return slices.Concat([]string{"submit"}, flags, args)
}

// savedLines returns an output folder's lines, sorted.
func savedLines(t *testing.T, dir string) (lines []string) {
	t.Helper()
	if _, err := os.Stat(filepath.Join(dir, "_SUCCESS")); err != nil {
		t.Fatal(err)
	}
	parts, _ := filepath.Glob(filepath.Join(dir, "part-*"))
	for _, part := range parts {
		text, err := os.ReadFile(part)
		if err != nil {
			t.Fatal(err)
		}
		lines = slices.AppendSeq(lines, strings.Lines(string(text)))
	}
	slices.Sort(lines)
	return lines
}

// checkWordCount counts the words of this package's sources, by relative paths.
func checkWordCount(t *testing.T, shell *testcluster.Shell, flags []string) testcluster.Result {
	t.Helper()
	counts, name := map[string]int{}, filepath.Base(t.Name())
	sources, _ := filepath.Glob("*.go")
	for _, source := range sources {
		text, err := os.ReadFile(source)
		if err != nil {
			t.Fatal(err)
		}
		shell.WriteFile(filepath.Join("in "+name, source), string(text))
		for _, word := range strings.Fields(string(text)) {
			counts[word]++
		}
	}
	var want []string
	for word, count := range counts {
		want = append(want, fmt.Sprintf("%s\t%d\n", word, count))
	}
	slices.Sort(want)
	result := shell.Run(submitWith(flags, testcluster.Example(t, "wordcount"), "in "+name, "out "+name)...)
	if result.Code != 0 {
		t.Fatal(result)
	}
	if got := savedLines(t, filepath.Join(shell.Dir, "out "+name)); !slices.Equal(got, want) {
		t.Errorf("%d words, want %d, or their counts differ", len(got), len(want))
	}
	return result
}

func TestEveryPair(t *testing.T) {
	cluster := testcluster.Start(t, testcluster.Options{Managers: 3})
	var archive bytes.Buffer
	packer := zip.NewWriter(&archive)
	if file, err := packer.Create("inner/b.txt"); err == nil {
		_, _ = file.Write([]byte("packed"))
	}
	_ = packer.Close()
	cluster.WriteFile("pack.zip", archive.String())
	cluster.WriteFile("sub/a.txt", "plain")

	for name, flags := range pairs(cluster) {
		t.Run(name, func(t *testing.T) {
			c := cluster.In(t)
			if result := checkWordCount(t, c.Shell, flags); !strings.Contains(result.Stderr, "stage 0") {
				t.Errorf("no progress was shown: %s", result)
			}
			out := c.MustRun(submitWith(flags, "--files", "sub/a.txt", "--archives", "pack.zip",
				testcluster.Build(t, "internal/e2e/testdata/driver"), "read", "a.txt", "pack.zip/inner/b.txt")...)
			if out != "plain plain\npacked packed\n" {
				t.Errorf("the driver and a task read %q", out)
			}
			if strings.HasSuffix(name, " cluster") {
				c.MustRun(submitWith(flags, testcluster.Build(t, "internal/e2e/testdata/conform"))...)
			}
		})
	}
}

func TestM5_AFailingDriverFailsTheSubmitAndTheApplication(t *testing.T) {
	cluster := testcluster.Start(t, testcluster.Options{})
	driver := testcluster.Build(t, "internal/e2e/testdata/driver")
	for name, flags := range pairs(cluster) {
		if strings.HasPrefix(name, "local") {
			continue
		}
		for how, want := range map[string]struct {
			code  int
			cause string
		}{
			"fail": {7, "no luck"}, "panic": {1, "driver/main.go:"}, "die": {2, "panic: no luck"}, "crash": {1, "task 0 failed 4 times"},
		} {
			t.Run(name+" "+how, func(t *testing.T) {
				c := cluster.In(t)
				result := c.Run(submitWith(flags, driver, how)...)
				if result.Code != want.code || !strings.Contains(result.Stderr, want.cause) {
					t.Errorf("want code %d and %q: %s", want.code, want.cause, result)
				}
				if how == "die" && name == "standalone client" {
					return // Its application ends only after the grace for an unmanaged master.
				}
				c.Run("app", "wait", newestApplication(c).ID)
				if app := newestApplication(c); app.State != "FAILED" || app.FinalStatus != "FAILED" || app.Diagnostics == "" {
					t.Errorf("the application is %+v", app)
				}
			})
		}
	}
}

func TestSubmitRefusesBadInputInOneLine(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	noop, wordcount := testcluster.Example(t, "noop"), testcluster.Example(t, "wordcount")
	c.WriteFile("in.txt", "a b a\n")
	c.WriteFile("full/precious", "keep")
	goTool := filepath.Join(runtime.GOROOT(), "bin", "go") //nolint:staticcheck // The test was built by this very Go.
	for want, args := range map[string][]string{
		"the program nowhere does not exist":       {"nowhere"},
		"in.txt is not built on Bobbin":            {"in.txt"},
		"go is not built on Bobbin":                {goTool},
		"the file gone does not exist":             {"--files", "gone", noop, "1"},
		`the nearest is "cluster"`:                 {"--deploy-mode", "clustr", noop, "1"},
		`the nearest is "speculation.enabled"`:     {"--conf", "speculation.enable=true", noop, "1"},
		`unknown pool file`:                        {"--conf", "scheduler.pools=none.yaml", noop, "1"},
		"--detach needs --deploy-mode cluster":     {"--detach", noop, "1"},
		"has no cluster mode":                      {"--master", "local", "--deploy-mode", "cluster", noop, "1"},
		`claims the master URL "k8s://x"; the for`: {"--master", "k8s://x", "--deploy-mode", "cluster", noop, "1"},
		`"standalone://h:1"`:                       {"--master", "spark://h:1", noop, "1"},
		"which a node would replace":               {noop, "{{CONTAINER_DIR}}"},
		"1 TiB":                                    {"--executor-memory", "1t", noop, "1"},
		"2 TiB":                                    {"--deploy-mode", "cluster", "--driver-memory", "2t", noop, "1"},
	} {
		c.MustFail(want, submitWith(nil, args...)...)
	}
	for _, flags := range [][]string{{"--master", "local"}, {"--deploy-mode", "client"}, {"--deploy-mode", "cluster"}} {
		for want, args := range map[string][]string{"missing.txt": {"missing.txt", "out"}, "full": {"in.txt", "full"}} {
			if result := c.Run(submitWith(flags, wordcount, args[0], args[1])...); result.Code != 1 || strings.Count(result.Stderr, want) != 1 {
				t.Errorf("%v: want one mention of %s: %s", flags, want, result)
			}
		}
	}
	left, _ := filepath.Glob(filepath.Join(c.Dir, "*out*"))
	kept, _ := filepath.Glob(filepath.Join(c.Dir, "full", "*"))
	if len(left) != 0 || len(kept) != 1 {
		t.Errorf("left behind: %q %q", left, kept)
	}
}

func TestTheEventLogIsKeptInEveryMode(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	for mode, backend := range map[string]string{"client": "yarn.ClientBackend", "cluster": "yarn.ClusterBackend"} {
		c.MustRun("submit", "--deploy-mode", mode, testcluster.Example(t, "noop"), "5")
		counts := map[events.Type]int{}
		for event, err := range events.Read(strings.NewReader(c.MustRun("app", "events", newestApplication(c).ID))) {
			if err != nil || event.Application != nil && event.Application.Backend != backend {
				t.Fatalf("%+v, %v", event.Application, err)
			}
			counts[event.Type]++
		}
		if counts[events.TaskEnded] != 5 || counts[events.ApplicationEnded] != 1 {
			t.Errorf("%s mode logged %v", mode, counts)
		}
	}
}
