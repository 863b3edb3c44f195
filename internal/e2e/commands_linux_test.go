package e2e_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/proc"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

func runWith(flags []string, args ...string) []string {
	return slices.Concat([]string{"run"}, flags, args)
}

// inFolder returns a shell whose working folder is new.
func inFolder(t *testing.T, shell *testcluster.Shell) *testcluster.Shell {
	moved := shell.In(t).With()
	moved.Dir = t.TempDir()
	return moved
}

func wordsOf(shell *testcluster.Shell, name string) []string {
	text, _ := os.ReadFile(filepath.Join(shell.Dir, name))
	return strings.Fields(string(text))
}

var applicationName = regexp.MustCompile(`(application|local|slurm)_\d+_\w+`)

func wantResult(t *testing.T, result testcluster.Result, code int, stdout string, said ...string) (id string) {
	t.Helper()
	if result.Code != code || result.Stdout != stdout {
		t.Fatalf("want code %d and %q: %v", code, stdout, result)
	}
	wantText(t, result.Stderr, said...)
	return applicationName.FindString(result.Stderr)
}

// checkPipeline compresses, checksums and merges files, with awk and, if there is one, Python.
func checkPipeline(t *testing.T, shell *testcluster.Shell, flags []string) {
	t.Helper()
	files := 30
	if n, err := strconv.Atoi(os.Getenv("BOBBIN_TEST_FILES")); err == nil {
		files = n
	}
	var list, want strings.Builder
	bytes := 0
	for i := range files {
		name, content := fmt.Sprintf("in/file %05d", i), strings.Repeat(fmt.Sprintln("line", i), i%50)
		shell.WriteFile(name, content)
		fmt.Fprintf(&list, "%s\r\n", name)
		fmt.Fprintf(&want, "%x %s\n", sha256.Sum256([]byte(content)), name)
		bytes += len(content)
	}
	merge := "cat in/*.sum"
	if _, err := exec.LookPath("python3"); err == nil {
		merge = `python3 -c 'import glob; [print(open(f).read(), end="") for f in sorted(glob.glob("in/*.sum"))]'`
	}
	shell.WriteFile("list", list.String())
	shell.WriteFile("flow.yaml", `steps:
  compress: {each: list, run: 'gzip -- "$BOBBIN_ITEM"', memory: 64m}
  checksum:
    each: list
    needs: [compress]
    run: echo "$(gunzip <"$BOBBIN_ITEM.gz" | sha256sum | cut -c1-64) $BOBBIN_ITEM" >"$BOBBIN_ITEM.sum"
  size:
    needs: [compress]
    run: cat in/*.gz | gunzip | awk '{ n += length($0) + 1 } END { print n }' >size
  merge:
    needs: [checksum, size]
    run: |
      `+merge+`
      cat size
`)
	wantResult(t, shell.Run(runWith(flags, "-f", "flow.yaml")...), 0, fmt.Sprintln(want.String()+strconv.Itoa(bytes)))
}

// checkRetry has a step fail in part, finds its log, and retries it.
func checkRetry(t *testing.T, shell *testcluster.Shell, flags []string) {
	t.Helper()
	shell.WriteFile("retry.yaml", `steps:
  work: {run: 'echo $BOBBIN_INDEX >>ran; test -e fixed -o $BOBBIN_INDEX -lt 3 || { echo "oh $WORD" >&2; exit 9; }', array: 1-4, retries: 1}
  after: {run: 'echo after $WORD', needs: [work]}
  beside: {run: echo beside}
`)
	id := wantResult(t, shell.With("WORD=dear").Run(runWith(flags, "-f", "retry.yaml")...), 1, "beside\n", "work: exit code 9: indices 3-4", "after: skipped")
	wantResult(t, shell.Run("logs", id, "--task", "work:3"), 0, "oh dear\noh dear\n", "try 2 on")
	wantResult(t, shell.Run("logs", id, "--task", "beside"), 0, "beside\n")
	shell.WriteFile("fixed", "")
	again := wantResult(t, inFolder(t, shell).Run("app", "retry", id), 0, "after dear\n")
	if ran := slices.Sorted(slices.Values(wordsOf(shell, "ran"))); again == id || strings.Join(ran, "") != "12333444" {
		t.Errorf("%s and %s ran %v", id, again, ran)
	}
	shell.MustFail("nothing to retry", "app", "retry", again)
}

const (
	streamMapper  = `awk '{ for (i = 1; i <= NF; i++) print $i "\t1" } END { print "reporter:counter:input,lines," NR >"/dev/stderr" }'`
	streamReducer = `awk -F'\t' '$1 "" != key { if (NR > 1) print key "\t" n; key = $1 ""; n = 0 } { n += $2 } END { if (NR) print key "\t" n }'`
)

// checkStream compares a job with the pipeline that it stands for.
func checkStream(t *testing.T, shell *testcluster.Shell, flags []string, mapper, reducer string, more ...string) {
	t.Helper()
	sources, _ := filepath.Glob("*_test.go")
	lines := 0
	for _, source := range sources {
		text, _ := os.ReadFile(source)
		shell.WriteFile("text/"+source, string(text))
		lines += strings.Count(string(text), "\n")
	}
	want := shell.SpawnProgram("sh", "-c", "cat text/* | "+mapper+" | LC_ALL=C sort | "+reducer).Wait().Stdout
	result := shell.Run(slices.Concat([]string{"stream"}, flags, []string{"--input", "text", "--output", "counts", "--mapper", mapper, "--reducer", reducer}, more)...)
	wantResult(t, result, 0, "", fmt.Sprintf("counter input/lines: %d\n", lines))
	if got := savedLines(t, filepath.Join(shell.Dir, "counts")); len(got) < 100 || !slices.Equal(got, slices.Sorted(strings.Lines(want))) {
		t.Errorf("the %d lines differ from the pipeline's", len(got))
	}
}

func TestCommandsUnderEveryPair(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	for name, flags := range pairs(c) {
		t.Run(name, func(t *testing.T) {
			shell := inFolder(t, c.Shell)
			checkPipeline(t, shell, flags)
			if name == "local" || strings.HasPrefix(name, "yarn") || name == "standalone client" {
				checkRetry(t, shell, flags)
			}
			if name == "local" || name == "yarn cluster" {
				checkStream(t, shell, flags, streamMapper, streamReducer, "--combiner", streamReducer, "--reducers", "3")
			}
		})
	}

	t.Run("the environment is the owner's alone", func(t *testing.T) {
		owner, _ := c.In(t).AddUser("ada")
		result := owner.With("SECRET=hunter2", "BOBBIN_JOIN_TOKEN=hunter3").Run("run", "--deploy-mode", "cluster", "--", "sh", "-c",
			`test "$SECRET" && env | grep -E '^BOBBIN_(PROFILE|TOKEN|JOIN|EXECUTOR|CONFIG|ROLE)'; exit 42`)
		id := wantResult(t, result, 42, "")
		if shown := c.MustRun("app", "status", id, "-o", "json") + c.MustRun("logs", id); strings.Contains(shown, "hunter") {
			t.Error(shown)
		}
		c.In(t).MustFail("only its owner", "app", "retry", id)
	})
	t.Run("files", func(t *testing.T) {
		shell := inFolder(t, c.Shell)
		shell.WriteFile("sub/sent", "content\n")
		wantResult(t, shell.Run("run", "--files", "sub/sent", "--", "cat", "sent"), 0, "content\n")
	})
	t.Run("a folder that the node lacks", func(t *testing.T) {
		shell := inFolder(t, c.Shell)
		shell.WriteFile("flow.yaml", `steps: {a: {run: 'rm -r "$PWD"'}, b: {run: 'true', needs: a}}`)
		wantResult(t, shell.Run("run", "-f", "flow.yaml"), 1, "", "node node", shell.Dir)
	})
	t.Run("a greedy task spares its executor", func(t *testing.T) {
		result := c.In(t).Run("run", "--array", "1-2", "--num-executors", "1", "--executor-memory", "128m", "--", "sh", "-c",
			"test {} = 2 || head -c 2000000000 /dev/zero | tail -c 2000000000 >/dev/null; echo {}")
		wantText(t, result.Stderr, "1 succeeded", "memory limit")
	})
	t.Run("Ctrl-C in cluster mode", func(t *testing.T) {
		checkKilled(t, inFolder(t, c.Shell), syscall.SIGINT, "--deploy-mode", "cluster")
		if app := newestApplication(c); app.State != "KILLED" {
			t.Errorf("%+v", app)
		}
	})
	t.Run("Ctrl-C in client mode", func(t *testing.T) {
		shell := inFolder(t, c.Shell)
		id := checkKilled(t, shell, syscall.SIGINT)
		shell.WriteFile("quick", "")
		wantResult(t, shell.Run("app", "retry", id), 0, "2\n")
	})
}

// checkKilled signals a run whose first task has ended and whose second has a child.
func checkKilled(t *testing.T, shell *testcluster.Shell, signal syscall.Signal, flags ...string) (id string) {
	t.Helper()
	run := shell.Spawn(runWith(flags, "--array", "1-2", "-j1", "--", "sh", "-c", "test {} = 1 -o -e quick && echo {} || { sleep 600 & echo $! $$ >pids; wait; }")...)
	testcluster.Eventually(t, "the second task", func() bool { return len(wordsOf(shell, "pids")) == 2 && run.Stdout() == "1\n" })
	run.Signal(signal)
	if result := run.Wait(); result.Code == 0 {
		t.Error(result)
	}
	for _, field := range wordsOf(shell, "pids") {
		pid, _ := strconv.Atoi(field)
		testcluster.Eventually(t, "the task's end", func() bool {
			p, err := proc.Find(pid)
			return err != nil || p.Zombie
		})
	}
	return applicationName.FindString(run.Stderr())
}

func TestCommandsDieWithALocalDriver(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		checkKilled(t, testcluster.NewShell(t), signal)
	}
}

func TestAnArraySurvivesItsExecutorMasterAndLeader(t *testing.T) {
	const tasks = 3000
	c := testcluster.Start(t, testcluster.Options{Managers: 3})
	// Two tasks hold both slots halfway, so that all before them can be checkpointed.
	id := strings.TrimSpace(c.MustRun("run", "--deploy-mode", "cluster", "--detach", "--num-executors", "2", "--array", fmt.Sprint("1-", tasks), "--",
		"sh", "-c", `case {} in 1500|1501) echo $BOBBIN_TRY >>held; until test -e go; do sleep 0.05; done;; esac; echo {} >>ran`))
	awaitHeld := func(tries int) {
		testcluster.Eventually(t, "the held tasks", func() bool { return len(wordsOf(c.Shell, "held")) >= tries })
	}
	kill := func(role string) {
		for _, container := range newestApplication(c).Containers {
			if container.Role == role && container.State == "RUNNING" {
				_ = syscall.Kill(container.Pid, syscall.SIGKILL)
				return
			}
		}
		t.Fatalf("no %s runs", role)
	}
	awaitHeld(2)
	kill("executor")
	awaitHeld(3)
	held := len(wordsOf(c.Shell, "ran"))
	awaitCheckpointed(t, c, id)
	kill("master")
	c.Kill(c.Leader())
	awaitHeld(5)
	c.WriteFile("go", "")
	c.MustRun("app", "wait", id)

	// The second master runs exactly what the checkpoint lacks, however far a slow machine has let that lag.
	var checkpointed int
	_, resumed, _ := strings.Cut(c.MustRun("logs", id), "resuming: ")
	if _, err := fmt.Sscan(resumed, &checkpointed); err != nil {
		t.Fatalf("the second master did not resume: %v", err)
	}
	ran := wordsOf(c.Shell, "ran")
	if distinct := slices.Compact(slices.Sorted(slices.Values(ran))); len(distinct) != tasks || len(ran) != held+tasks-checkpointed {
		t.Errorf("%d runs of %d indices; %d came before the master's death, and %d were checkpointed", len(ran), len(distinct), held, checkpointed)
	}
}

// awaitCheckpointed waits until the checkpoint has stood still for the second that may be repeated.
func awaitCheckpointed(t *testing.T, c *testcluster.Cluster, id string) {
	t.Helper()
	admin, last, since := c.Client(), "", time.Now()
	testcluster.Eventually(t, "a settled checkpoint", func() bool {
		record, err := admin.Record(t.Context(), id)
		if now := string(record.GetCheckpoint()); err != nil || now == "" || now != last {
			last, since = now, time.Now()
		}
		return time.Since(since) > time.Second
	})
}

func TestItemsStayOneArgument(t *testing.T) {
	shell := testcluster.NewShell(t)
	list := "two words\n-n\n$(touch owned)\n'a' \"b\" \\\n{}\ncaf\xe9\n"
	shell.WriteFile("list", list)
	wantResult(t, shell.Run("run", "-k", "--each", "list", "--", "printf", `%s\n`, "{}"), 0, list)
	wantResult(t, shell.SpawnProgram("sh", "-c", `"$0" run -k --each - -- printenv BOBBIN_ITEM <list`, testcluster.Bobbin(t)).Wait(), 0, list)
	wantResult(t, shell.Run("run", "--each", os.DevNull, "--", "false"), 0, "", "0 tasks")
	wantResult(t, shell.Run("run", "--each", "list", "--", "sh", "-c", "echo {}"), 2, "", `"$BOBBIN_ITEM"`)
	wantResult(t, shell.Run("run", "--array", "9-1", "--", "touch", "owned"), 2, "", "9-1")
	wantResult(t, shell.Run("run", "--dry-run", "--", "touch", "owned"), 0, "WAVE  STEP  TASKS  INDICES  NEEDS  LIMITS  COMMAND\n1     -     1      1        -      -       touch owned\n")
	if _, err := os.Stat(filepath.Join(shell.Dir, "owned")); err == nil {
		t.Error("something ran that should not have")
	}
}

func TestOutputComesTaskByTask(t *testing.T) {
	shell := testcluster.NewShell(t)
	// The first task cannot end until the second has.
	const meet = "printf {}; echo a; touch {}; until test -e $((4 - {} - 1)); do sleep 0.01; done; test {} = 2 || until test -e 3; do sleep 0.01; done; printf {}b"
	for flag, want := range map[string]string{"--keep-order": "1a\n1b\n2a\n2b\n3a\n3b", "--keep-order=false": "2a\n2b\n"} {
		result := inFolder(t, shell).Run("run", "--master", "local[2]", flag, "--array", "1-3", "--", "sh", "-c", "test {} = 3 && touch 0; "+meet)
		if result.Code != 0 || !strings.HasPrefix(result.Stdout, want) || !strings.Contains(result.Stdout, "1a\n1b") {
			t.Errorf("%s: %v", flag, result)
		}
	}
	large := shell.MustRun("run", "--master", "local[3]", "-k", "--array", "1-3", "--", "sh", "-c", "yes {} | head -n 5000000")
	if large != strings.Repeat("1\n", 5e6)+strings.Repeat("2\n", 5e6)+strings.Repeat("3\n", 5e6) {
		t.Errorf("%d bytes of large output are not in order", len(large))
	}
	for _, flags := range [][]string{nil, {"--live", "--array", "1"}} {
		live := shell.Spawn(runWith(flags, "--", "sh", "-c", "echo early; sleep 600")...)
		testcluster.Eventually(t, "a running task's output", func() bool { return live.Stdout() == "early\n" })
		live.Signal(os.Interrupt)
		live.Wait()
	}
}

func TestLimitsOnCommands(t *testing.T) {
	shell := testcluster.NewShell(t)
	run := func(args ...string) testcluster.Result {
		return shell.Run(runWith([]string{"--master", "local[4]"}, args...)...)
	}
	const alone = "mkdir lock && sleep 0.02 && rmdir lock"
	wantResult(t, run("--array", "1-6", "--max-running", "1", "--", "sh", "-c", alone), 0, "")
	wantResult(t, run("--array", "1-6", "--cores", "3", "--", "sh", "-c", alone), 0, "")
	wantResult(t, run("--array", "1-2", "--resource", "fpga=1", "--", "sh", "-c", alone+" && echo $BOBBIN_DEVICES_FPGA"), 0, "0\n0\n")
	wantResult(t, run("--retries", "2", "--", "sh", "-c", "echo $BOBBIN_TRY; test $BOBBIN_TRY = 3"), 0, "3\n")
	wantResult(t, run("--array", "1-2", "--fail-fast", "--", "sh", "-c", "test {} = 1 && sleep 600"), 1, "", "1 failed", "index 2")
	wantResult(t, run("--cores", "5", "--", "true"), 1, "", "needs 5 cores")
	id := wantResult(t, run("--timeout", "10ms", "--", "sh", "-c", "test -e brief && sleep 0.1 || sleep 600"), 124, "", "timed out")
	shell.WriteFile("brief", "")
	wantResult(t, shell.Run("app", "retry", id, "--timeout", "1h"), 0, "")
}

func TestStreamsByHadoopsConventions(t *testing.T) {
	shell := testcluster.NewShell(t)
	shell.WriteFile("in/a", "\uFEFFz\t2\r\nb")
	shell.WriteFile("in/b", "z\t1\n")
	stream := func(output string, args ...string) testcluster.Result {
		return shell.Run(append([]string{"stream", "--input", "in", "--output", output}, args...)...)
	}
	wantResult(t, stream("sorted", "--mapper", "cat"), 0, "")
	wantResult(t, stream("named", "--mapper", `printf %s "${mapreduce_map_input_file##*/}"`, "--reducers", "0"), 0, "")
	if sorted, named := wordsOf(shell, "sorted/part-00000"), savedLines(t, filepath.Join(shell.Dir, "named")); strings.Join(append(sorted, named...), "") != "bz1z2a\nb\n" {
		t.Errorf("%q, %q", sorted, named)
	}
	wantResult(t, stream("broken", "--mapper", "cat", "--reducer", "head -n 1; echo no good >&2; exit 5"), 1, "", "the reducer: exit code 5", "no good")
	if _, err := os.Stat(filepath.Join(shell.Dir, "broken")); err == nil {
		t.Error("a failed job left output")
	}

	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("there is no Python")
	}
	shell.WriteFile("map.py", `import sys
for line in sys.stdin:
    sys.stderr.write("reporter:counter:input,lines,1\n")
    for word in line.split():
        print(f"{word}\t1")
`)
	shell.WriteFile("reduce.py", `import itertools, sys
for key, rows in itertools.groupby((line.split("\t") for line in sys.stdin), lambda row: row[0]):
    print(f"{key}\t{sum(int(row[1]) for row in rows)}")
`)
	python := strings.TrimSpace(shell.SpawnProgram("python3", "-c", "import sys; print(sys.executable)").Wait().Stdout)
	checkStream(t, shell, nil, python+" map.py", python+" reduce.py", "--reducers", "2")
}
