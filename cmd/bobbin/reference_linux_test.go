package main

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/internal/settings"
)

var update = flag.Bool("update", false, "rewrite the tables of docs/configuration.md")

func daemonCommand(t *testing.T, name string) *cobra.Command {
	t.Helper()
	command, _, err := newRootCommand().Find([]string{name})
	if err != nil {
		t.Fatal(err)
	}
	return command
}

func TestTheReferenceListsEverySetting(t *testing.T) {
	const path, first = "../../docs/configuration.md", "## Resource manager\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	prose, _, _ := strings.Cut(string(page), first)
	want := prose + first + "\nGive every manager the same timeouts and limits, since the leader's apply.\n\n" + settings.Table(daemonCommand(t, "resourcemanager")) +
		"\n## Node manager\n\n" + settings.Table(daemonCommand(t, "nodemanager"))
	if *update {
		err = os.WriteFile(path, []byte(want), 0o644)
	} else if string(page) != want {
		t.Error("docs/configuration.md is behind the flags: run `make generate`")
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheSampleFilesHoldTheDefaults(t *testing.T) {
	for _, name := range []string{"resourcemanager", "nodemanager"} {
		command, path := daemonCommand(t, name), filepath.Join(t.TempDir(), "sample.yaml")
		before := settings.Sample(command)
		if err := os.WriteFile(path, regexp.MustCompile(`(?m)^#([a-z])`).ReplaceAll([]byte(before), []byte("$1")), 0o644); err != nil {
			t.Fatal(err)
		}
		if err := command.ParseFlags([]string{"--config", path}); err != nil {
			t.Fatal(err)
		}
		if err := settings.Load(command); err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`(?m)^#([a-z-]+):`).FindAllStringSubmatch(before, -1) {
			if f := command.Flag(match[1]); !f.Changed || f.Value.String() != f.DefValue {
				t.Errorf("%s: %s is %q, and its default is %q", name, f.Name, f.Value, f.DefValue)
			}
		}
	}
}
