package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/internal/applogs"
	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

func newLogsCommand() *cobra.Command {
	var selection applogs.Selection
	var stream string
	command := &cobra.Command{
		Use:   "logs ID",
		Short: "Show the output of an application's containers, or of one container",
		Args:  cobra.ExactArgs(1),
		PreRunE: func(_ *cobra.Command, args []string) error {
			if number, known := api.LogStream_value["LOG_STREAM_"+strings.ToUpper(stream)]; known {
				selection.Stream = api.LogStream(number).Enum()
			} else if stream != "" {
				return cli.Usagef("--stream takes stdout or stderr, not %q", stream)
			}
			selection.Application = args[0]
			if id, err := api.ParseContainerID(args[0]); err == nil {
				selection.Application, selection.Container = id.Attempt.Application.String(), id.String()
			} else if _, err := api.ParseApplicationID(args[0]); err != nil {
				return cli.Usagef("%v", err)
			}
			return nil
		},
		RunE: withClient(func(command *cobra.Command, c *client.Client, _ []string) error {
			return applogs.Show(command.Context(), c, selection, command.OutOrStdout())
		}),
	}
	command.Flags().BoolVarP(&selection.Follow, "follow", "f", false, "keep showing new output until the end")
	command.Flags().StringVar(&stream, "stream", "", "show only stdout or only stderr")
	return command
}
