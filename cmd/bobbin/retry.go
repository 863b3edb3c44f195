package main

import (
	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/appmaster/commands"
	"github.com/bobbin-cluster/bobbin/internal/units"
)

func newAppRetryCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "retry ID",
		Short: "Submit an application again, running only the commands that failed or never ran",
		Args:  cobra.ExactArgs(1),
	}
	var retry commands.Retry
	flags := command.Flags()
	flags.BoolVar(&retry.Detach, "detach", false, "for one that ran in cluster mode, print the new id and return")
	flags.Var((*units.Size)(&retry.MemoryBytes), "memory", "a new memory limit for each command")
	flags.DurationVar(&retry.Timeout, "timeout", 0, "a new time limit for each command")
	command.RunE = func(command *cobra.Command, args []string) error {
		retry.Profile, retry.Application = profileFlag(command), args[0]
		return retry.Submit(command.Context())
	}
	return command
}
