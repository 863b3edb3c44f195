package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

func read(t *testing.T, pattern string) (text string) {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		text += string(data)
	}
	return text
}

func blocks(t *testing.T, page, language string) (texts []string) {
	t.Helper()
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(read(t, page), -1) {
		texts = append(texts, match[1])
	}
	if len(texts) == 0 {
		t.Fatalf("%s has no %s block", page, language)
	}
	return texts
}

func TestPagesQuoteRealCode(t *testing.T) {
	for page, source := range map[string]string{
		"../tutorial.md":  "main.go",
		"../datasets.md":  "../../cmd/examples/wordcount/main.go",
		"../../README.md": "../../cmd/examples/wordcount/main.go",
		"../masters.md":   "../../cmd/examples/shell/main.go",
	} {
		for _, block := range blocks(t, page, "go") {
			if !strings.Contains(read(t, source), block) {
				t.Errorf("%s has code that %s does not:\n%s", page, source, block)
			}
		}
	}
}

func TestOutputIsAsShown(t *testing.T) {
	program, want := testcluster.Build(t, "docs/tutorial"), blocks(t, "../tutorial.md", "text")
	check := func(shell *testcluster.Shell, run func(args ...string) string) {
		shell.WriteFile("visits.csv", read(t, "visits.csv"))
		shell.WriteFile("users.csv", read(t, "users.csv"))
		got := []string{run("visits.csv", "users.csv", "out"), read(t, filepath.Join(shell.Dir, "out/part-*"))}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	alone := testcluster.NewShell(t)
	check(alone, func(args ...string) string { return alone.SpawnProgram(program, args...).Wait().Stdout })
	c := testcluster.Start(t, testcluster.Options{})
	check(c.Shell, func(args ...string) string {
		return c.MustRun(append([]string{"submit", "--deploy-mode", "cluster", program}, args...)...)
	})
}
