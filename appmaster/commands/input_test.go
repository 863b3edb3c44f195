package commands

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func wantError(t *testing.T, input string, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.80q: the error is %v; want one line with %q", input, err, word)
		}
	}
}

func TestArrays(t *testing.T) {
	for text, want := range map[string][]int64{
		"7": {7}, "0-2": {0, 1, 2}, "1-10:4": {1, 5, 9}, "20-21, 1,5": {1, 5, 20, 21}, "1-10:4,10": {1, 5, 9, 10}, "007-008": {7, 8},
	} {
		array, err := ParseArray(text)
		var got []int64
		for position := range array.count() {
			got = append(got, array.indexer()(position))
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s gives %v, %v", text, got, err)
		}
	}
	for text, word := range map[string]string{
		"": "whole numbers", "a-b": "whole numbers", "-5": "whole numbers", "1-": "whole numbers", "1..5": "whole numbers", "5:2": "whole numbers",
		"9-1": "does not rise", "1-9:0": "at least 1", "1-5,5": "overlap", "1-100%4": "max-running",
		"0-2000000": "limit", "1-4611686018427387903": "limit", "1-99999999999999999999": "whole numbers",
	} {
		_, err := ParseArray(text)
		wantError(t, text, err, word, fmt.Sprintf("%q", text))
	}
}

// asSaved returns a file as editors on other systems save it.
func asSaved(clean string) map[string]string {
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	return map[string]string{
		"clean": clean, "CRLF": crlf, "BOM": "\uFEFF" + crlf, "UTF-16": utf16, "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"blank lines": "\n \n" + clean + "\n\n",
	}
}

func TestListsAsPeopleSaveThem(t *testing.T) {
	want := []string{" two  words ", "-rf", `"$(touch x)" 'é' {}`, "# no comment"}
	for name, text := range asSaved(strings.Join(want, "\n")) {
		if got, err := readItems(strings.NewReader(text)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
	if got, _ := readItems(strings.NewReader("caf\xe9\n")); !slices.Equal(got, []string{"caf\xe9"}) {
		t.Errorf("a name that is not UTF-8 became %q", got)
	}
	for text, word := range map[string]string{"a\n\nb\x00c": "line 3", "a\n" + strings.Repeat("b", maxItemBytes+1): "line 2"} {
		_, err := readItems(strings.NewReader(text))
		wantError(t, text, err, word)
	}
}

func TestItemsAreNeverPastedIntoCode(t *testing.T) {
	for command, refused := range map[string]bool{
		"sh|-c|echo {}": true, "/bin/bash|-euo|pipefail|-c|cat {}": true, "env|A=1|dash|-ec|{}": true, "bash|-c|--|{}": true,
		"bash|--norc|-c|-x|a {}": true, "python3.11|-u|-c|open('{}')": true, "perl|-ne|print {}": true,
		`sh|-c|echo "$1"|_|{}`: false, "sh|script.sh|-c|{}": false, "gzip|-c|{}": false, "python3|x.py|-c|{}": false, "bash|{}": false,
		"python3|-m|compileall|{}": false, "perl|-pi|-e|s/a/b/|{}": false,
	} {
		work := Work{Steps: []Step{{Argv: strings.Split(command, "|"), Each: true}}}
		if err := work.Check(); refused {
			wantError(t, command, err, "BOBBIN_ITEM")
		} else if err != nil {
			t.Errorf("%s: %v", command, err)
		}
	}
}

func readWorkflow(text string) ([]Step, error) {
	return ReadWorkflow("-", strings.NewReader(text), Limits{Retries: 1})
}

func TestWorkflowsAsPeopleSaveThem(t *testing.T) {
	want := []Step{
		{Name: "split", Script: "echo a\necho b\n", Limits: Limits{Retries: 1}},
		{Name: "work", Script: "true", Array: Array{{1, 100, 1}}, Needs: []string{"split"}, Limits: Limits{
			Cores: 2, MemoryBytes: 1 << 30, Resources: map[string]int{"gpu": 1}, Timeout: 5 * time.Minute, MaxRunning: 3,
		}},
		{Name: "merge", Script: "x", Each: true, Items: []string{"a b", "007"}, Needs: []string{"work"}, Limits: Limits{Retries: 1}},
	}
	for name, text := range asSaved(`x-large: &large {cores: 8, memory: 1g}
steps:
  split:
    run: |
      echo a
      echo b
  work: {<<: *large, run: true, array: 1-100, needs: [split], cores: 2, retries: 0, timeout: 5m, resources: {gpu: 1}, max-running: 3}
  merge: {run: x, needs: work, each: [a b, 007]}
`) {
		if got, err := readWorkflow(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
}

func TestBadWorkflowsAreRefusedWithTheLine(t *testing.T) {
	for rest, words := range map[string][]string{
		"b: {run: x, needs: [c]}\n  c: {run: x, needs: [b]}": {"line 3", "cycle: b needs c needs b"},
		"b: {run: x, needs: [b]}":                            {"line 3", "cycle"},
		"b:\n    run: x\n    needs: [frist]":                 {"line 5", `"frist"`, `"first"`},
		"b:\n    run: x\n    retry: 1":                       {"line 5", `"retry"`, "retries"},
		"b: {run: x, array: 9-1}":                            {"line 3", "9-1"},
		"b: {run: x, array: 1-2000000}":                      {"line 3", "limit"},
		"b: {run: x, timeout: 5}":                            {"line 3", "30s"},
		"b: {run: x, memory: 512}":                           {"line 3", "512"},
		"b: {run: x, cores: 0}":                              {"line 3", "cores"},
		"b: {run: x, each: no-such-list}":                    {"line 3", "no-such-list"},
		"b: {run: [x, y]}":                                   {"line 3", "run"},
		"b: {run: x, run: y}":                                {"line 3", "twice"},
		"b: {cores: 1}":                                      {"line 3", "command"},
		"b: ./x.sh":                                          {"line 3", "{run:"},
		"first: {run: x}":                                    {"line 3", "twice"},
		"a b: {run: x}":                                      {"line 3", "name"},
		"b: &b {run: x, <<: *b}":                             {"line 3"},
		"b: {run: x}\nstep: 1":                               {"line 4", `"steps"`},
		"b: {run: x}\n---\nsteps: {}":                        {"line 4", "second"},
		"b:\n    run: x\n    cores:\u00a02":                  {"line 5 has a no-break space"},
		"b: {run: 'x}":                                       {"line"},
	} {
		_, err := readWorkflow("steps:\n  first: {run: x}\n  " + rest + "\n")
		wantError(t, rest, err, words...)
	}
	for _, text := range []string{"", "# nothing\n", "steps:\n", "steps: {}", "steps: [a]", "words"} {
		_, err := readWorkflow(text)
		wantError(t, text, err, "step")
	}
}

func FuzzParseArray(f *testing.F) {
	f.Add("1-100:3,200, 7000-7001")
	f.Fuzz(func(t *testing.T, text string) {
		if array, err := ParseArray(text); err == nil {
			if again, err := ParseArray(array.String()); err != nil || again.count() != array.count() {
				t.Errorf("%q is written %q: %v", text, array, err)
			}
		}
	})
}

func TestStdinServesOneList(t *testing.T) {
	const workflow = "steps:\n  a: {run: x, each: '-'}\n  b: {run: x, each: '-'}\n"
	_, err := ReadWorkflow("-", strings.NewReader(workflow), Limits{})
	wantError(t, workflow, err, "line 2", "holds the workflow")
	path := filepath.Join(t.TempDir(), "workflow.yaml")
	if err := os.WriteFile(path, []byte(workflow), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err = ReadWorkflow(path, strings.NewReader("item\n"), Limits{})
	wantError(t, workflow, err, "line 3", `the list of step "a"`)
}

func TestNoListIsReadPastTheLimit(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("list", []byte(strings.Repeat("x\n", MaxTasks/2+1)), 0o600); err != nil {
		t.Fatal(err)
	}
	const workflow = "steps:\n  a: {run: x, each: list}\n  b: {run: x, each: list}\n  c: {run: x, each: absent}\n"
	_, err := ReadWorkflow("-", strings.NewReader(workflow), Limits{})
	wantError(t, workflow, err, "line 3", "the limit for one application")
}

func FuzzReadWorkflow(f *testing.F) {
	f.Add("steps:\n  a: &a {run: x, array: 1-3}\n  b: {<<: [*a], needs: [a], resources: {gpu: 1}}\n")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsAny(text, `\!`) || strings.Contains(text, "each") {
			t.Skip("it could name a file to read")
		}
		if steps, err := readWorkflow(text); err == nil {
			if _, err := (&Work{Steps: steps}).Plan(); err != nil {
				t.Error(err)
			}
		}
	})
}
