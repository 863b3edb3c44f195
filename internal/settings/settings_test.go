package settings

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/internal/exit"
)

// start returns what a daemon prints, given a file and arguments.
func start(t *testing.T, file string, args ...string) string {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("d.yaml", []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	var output strings.Builder
	root, command := &cobra.Command{Use: "bobbin"}, &cobra.Command{Use: "daemon"}
	root.AddCommand(command)
	flags := command.Flags()
	host, grace := flags.String("host", "here", "its host"), flags.Duration("kill-grace", time.Second, "its grace")
	disks, resources := flags.StringArray("disk", nil, "a `folder`"), flags.StringArray("resource", nil, "a resource, as `NAME=COUNT`")
	command.RunE = func(*cobra.Command, []string) error {
		if *grace < 0 {
			return exit.Usagef("--kill-grace cannot be negative")
		}
		_, err := fmt.Fprint(&output, *host, " ", *grace, " ", *disks, *resources)
		return err
	}
	Bind(command)
	root.SetArgs(append([]string{"daemon", "--config", "d.yaml"}, args...))
	root.SetErr(&output)
	if code := cli.Execute(t.Context(), root); code != 0 {
		return fmt.Sprint(code, " ", strings.TrimSpace(output.String()))
	}
	return output.String()
}

func TestFiles(t *testing.T) {
	for file, want := range map[string]string{
		"":                                    "here 1s [] []",
		"# nothing\n---\n":                    "here 1s [] []",
		"\ufeffhost: ::1\r\n\r\ndisk: /a\r\n": "::1 1s [/a] []",
		"disk: ['/a,b', /c]\nresource: {gpu: 2, fpga: 1}": "here 1s [/a,b /c] [fpga=1 gpu=2]",
		"host: a\n---\nkill-grace: 2m":                    "a 2m0s [] []",

		"\nKill_Grace: 1s":       `2 bobbin: d.yaml:2: unknown key "Kill_Grace"; the nearest is "kill-grace"`,
		"host: a\nkill-grace: 5": `2 bobbin: d.yaml:2: kill-grace cannot be "5": it must be a time with a unit, such as 30s or 24h`,
		"\n\nkill-grace: -5s":    "2 bobbin: --kill-grace cannot be negative (kill-grace is set by d.yaml:3)",
		"host: a\nhost: b":       "2 bobbin: d.yaml:2: host is set on line 1 already",
		"host:":                  "2 bobbin: d.yaml:1: host has no value",
		"host: [a]":              "2 bobbin: d.yaml:1: host takes one value (quote it if it begins with [ or {)",
		"disk: {a: b}":           "2 bobbin: d.yaml:1: disk takes a list, such as [a, b]",
		"disk: [[a]]":            "2 bobbin: d.yaml:1: disk must hold plain values, each name once",
		"host=a":                 "2 bobbin: d.yaml:1: a setting is written as `key: value`",
		"host: a\n  disk: b":     "2 bobbin: d.yaml: line 2: mapping values are not allowed in this context",

		strings.Repeat("#\n", maxFileBytes): "2 bobbin: d.yaml is over the limit of 1048576 bytes",
	} {
		if got := start(t, file); got != want {
			t.Errorf("%.60q gives %q, want %q", file, got, want)
		}
	}
}

func TestFlagsOverrideVariablesWhichOverrideTheFile(t *testing.T) {
	t.Setenv("BOBBIN_DAEMON_HOST", "variable")
	t.Setenv("BOBBIN_DAEMON_DISK", "/v1 /v2")
	if got := start(t, "host: file\ndisk: [/f]\nkill-grace: 3s", "--host", "flag"); got != "flag 3s [/v1 /v2] []" {
		t.Error(got)
	}
	t.Setenv("BOBBIN_DAEMON_HOTS", "x")
	if got := start(t, ""); got != `2 bobbin: unknown variable "BOBBIN_DAEMON_HOTS"; the nearest is "BOBBIN_DAEMON_HOST"` {
		t.Error(got)
	}
}
