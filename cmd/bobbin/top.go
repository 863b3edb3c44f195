package main

import (
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/internal/exit"
	"github.com/bobbin-cluster/bobbin/internal/top"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

func newTopCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "top",
		Short: "Watch the cluster's queues, applications and nodes",
		Long:  "Watch the cluster's queues, applications and nodes. Tab changes the view, and q quits.\nWithout a terminal, it prints them once.",
		Args:  cobra.NoArgs,
	}
	interval := command.Flags().Duration("interval", 2*time.Second, "the time between updates")
	output := cli.AddOutputFlag(command)
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, _ []string) error {
		if *interval < 100*time.Millisecond {
			return exit.Usagef("--interval must be at least 100ms")
		}
		if !output.JSON() && term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) {
			return top.Run(command.Context(), c, os.Stdin, os.Stdout, *interval)
		}
		snapshot, err := top.Take(command.Context(), c)
		if err != nil {
			return err
		}
		return output.Print(snapshot.JSON(), snapshot.Rows)
	})
	return command
}
