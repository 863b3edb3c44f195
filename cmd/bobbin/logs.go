package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/appmaster/commands"
	"github.com/bobbin-cluster/bobbin/internal/applogs"
	"github.com/bobbin-cluster/bobbin/internal/exit"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

func newLogsCommand() *cobra.Command {
	var selection applogs.Selection
	var stream, task string
	command := &cobra.Command{
		Use:   "logs ID",
		Short: "Show the output of an application's containers, of one container, or of one task",
		Args:  cobra.ExactArgs(1),
		PreRunE: func(_ *cobra.Command, args []string) error {
			if number, known := api.LogStream_value["LOG_STREAM_"+strings.ToUpper(stream)]; known {
				selection.Stream = api.LogStream(number).Enum()
			} else if stream != "" {
				return exit.Usagef("--stream takes stdout or stderr, not %q", stream)
			}
			selection.Application = args[0]
			if id, err := api.ParseContainerID(args[0]); err == nil {
				selection.Application, selection.Container = id.Attempt.Application.String(), id.String()
			} else if _, err := api.ParseApplicationID(args[0]); err != nil && !commands.KeptHere(args[0]) {
				return exit.Usagef("%v", err)
			}
			return nil
		},
	}
	showContainers := withClient(func(command *cobra.Command, c *client.Client, _ []string) error {
		return applogs.Show(command.Context(), c, selection, command.OutOrStdout())
	})
	command.RunE = func(command *cobra.Command, args []string) error {
		query := commands.LogQuery{Profile: profileFlag(command), Application: selection.Application, Stream: strings.ToLower(stream), Follow: selection.Follow}
		if command.Flags().Changed("task") {
			wanted, err := commands.ParseTask(task)
			if err != nil {
				return exit.Usagef("--task: %v", err)
			}
			query.Task = &wanted
		} else if !commands.KeptHere(selection.Application) {
			return showContainers(command, args)
		}
		return query.Show(command.Context(), command.OutOrStdout(), command.ErrOrStderr())
	}
	command.Flags().StringVar(&task, "task", "", "show what one task of bobbin run wrote: an index, STEP:INDEX, or a step that is one command")
	command.Flags().BoolVarP(&selection.Follow, "follow", "f", false, "keep showing new output until the end")
	command.Flags().StringVar(&stream, "stream", "", "show only stdout or only stderr")
	return command
}
