package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bobbin-cluster/bobbin/internal/exit"
	"github.com/bobbin-cluster/bobbin/internal/rpc"
	"github.com/bobbin-cluster/bobbin/internal/text"
)

const exitInterrupted = 130

// Execute runs a tree of commands, prints any error, and returns the exit code.
func Execute(ctx context.Context, root *cobra.Command) int {
	root.SilenceErrors, root.SilenceUsage = true, true
	started := false
	prepare(root, &started)
	command, err := root.ExecuteContextC(ctx)
	switch coded, own := errors.AsType[*exit.Error](err); {
	case err == nil, own && coded.Shown:
		return exit.Code(err)
	case own:
	case !started: // Cobra refused the flags or the arguments.
		err = exit.Usagef("%s (see `%s --help`)", reword(command, err), command.CommandPath())
	case ctx.Err() != nil && errors.Is(rpc.Plain(err), context.Canceled):
		err = &exit.Error{Code: exitInterrupted, Err: errors.New("interrupted")}
	}
	fmt.Fprintf(root.ErrOrStderr(), "%s: %s\n", root.Name(), text.Lines(strings.TrimSpace(rpc.Plain(err).Error())))
	return exit.Code(err)
}

// reword puts a refusal in the user's terms, where cobra's are those of Go.
func reword(command *cobra.Command, err error) string {
	if strings.Contains(err.Error(), " arg(s), ") {
		return "usage: " + strings.TrimSuffix(command.UseLine(), " [flags]")
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		flag := invalid.GetFlag()
		if want := wanted[flag.Value.Type()]; want != "" {
			return fmt.Sprintf("--%s: want %s, not %q", flag.Name, want, invalid.GetValue())
		}
	}
	return err.Error()
}

// wanted describes the values of pflag's types.
var wanted = map[string]string{
	"int":      "a whole number",
	"int32":    "a whole number",
	"int64":    "a whole number",
	"duration": "a duration such as 30s or 5m",
}

// prepare notes when a command's own code starts, and makes groups refuse an unknown
// subcommand, which cobra would answer with help and success.
func prepare(command *cobra.Command, started *bool) {
	if run := command.RunE; run != nil {
		command.RunE = func(command *cobra.Command, args []string) error {
			*started = true
			return run(command, args)
		}
	} else if command.HasSubCommands() {
		command.Args = refuseUnknown
		command.SuggestionsMinimumDistance = 2
		command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	}
	for _, child := range command.Commands() {
		prepare(child, started)
	}
}

func refuseUnknown(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if near := command.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("unknown command %q; did you mean %q?", args[0], near[0])
	}
	return fmt.Errorf("unknown command %q", args[0])
}
