package cli

import (
	"errors"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/exit"
)

func TestExitCodesAndErrorLines(t *testing.T) {
	for _, test := range []struct {
		args   string
		err    error
		code   int
		output string
	}{
		{"app list", nil, 0, "NAME            STATE\n\\x1b[2Ja\\tb\\nc  up\n"},
		{"app list -o json", nil, 0, "\"<a>\"\n"},
		{"app list", status.Error(codes.NotFound, "no \x1b such"), 1, "bobbin: no \\x1b such\n"},
		{"app list", &exit.Error{Code: 7, Shown: true}, 7, ""},
		{"app list", &exit.Error{Code: 7, Err: errors.New("failed")}, 7, "bobbin: failed\n"},
		{"app list", exit.Usagef("wrong"), 2, "bobbin: wrong\n"},
		{"app list --what", nil, 2, "bobbin: unknown flag: --what (see `bobbin app list --help`)\n"},
		{"app list a b", nil, 2, "bobbin: usage: bobbin app list [QUEUE] (see `bobbin app list --help`)\n"},
		{"app list --last 0.5", nil, 2, "bobbin: --last: want a whole number, not \"0.5\" (see `bobbin app list --help`)\n"},
		{"app lst", nil, 2, "bobbin: unknown command \"lst\"; did you mean \"list\"? (see `bobbin app --help`)\n"},
	} {
		root, group, list := &cobra.Command{Use: "bobbin"}, &cobra.Command{Use: "app"}, &cobra.Command{Use: "list [QUEUE]", Args: cobra.MaximumNArgs(1)}
		list.Flags().Int("last", 0, "")
		output := AddOutputFlag(list)
		list.RunE = func(*cobra.Command, []string) error {
			if test.err != nil {
				return test.err
			}
			return output.Print("<a>", func(t *Table) {
				t.Row("NAME", "STATE")
				t.Row("\x1b[2Ja\tb\nc", "up")
			})
		}
		group.AddCommand(list)
		root.AddCommand(group)
		var printed strings.Builder
		root.SetOut(&printed)
		root.SetErr(&printed)
		root.SetArgs(strings.Fields(test.args))
		if code := Execute(t.Context(), root); code != test.code || printed.String() != test.output {
			t.Errorf("%s: exit code %d, and %q", test.args, code, printed.String())
		}
	}
}
