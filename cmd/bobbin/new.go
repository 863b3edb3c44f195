package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin"
	"github.com/bobbin-cluster/bobbin/internal/scaffold"
	"github.com/bobbin-cluster/bobbin/internal/text"
)

func newNewCommand() *cobra.Command {
	var module string
	command := &cobra.Command{
		Use:   "new DIR",
		Short: "Start a job of your own, as a Go module",
		Long: `Makes a Go module in DIR with a small job, its test and its input.

The module holds a copy of Bobbin's library, the one that matches this program,
so it builds on any machine that has Go.`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := scaffold.Create(args[0], module, bobbin.Source); err != nil {
				return err
			}
			_, err := fmt.Fprintf(command.OutOrStdout(), "Made %s. In it, run:\n\n%s", text.Line(args[0]), scaffold.FirstSteps)
			return err
		},
	}
	command.Flags().StringVar(&module, "module", "", "the module's path (default example.com/ and the folder's name)")
	return command
}
