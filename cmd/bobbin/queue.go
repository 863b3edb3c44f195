package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/internal/describe"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
	"github.com/bobbin-cluster/bobbin/resourcemanager/scheduler"
)

func newQueueCommand() *cobra.Command {
	command := &cobra.Command{Use: "queue", Short: "Show and change how the cluster is shared"}
	command.AddCommand(newQueueListCommand(), newQueueStatusCommand(), newQueueApplyCommand(), newQueueExportCommand(), newQueueImportCommand())
	return command
}

func newQueueListCommand() *cobra.Command {
	return newListing("list", "List the queues, with their shares of the cluster", (*client.Client).Queues, describe.NewQueue, describe.QueueRows)
}

func newQueueStatusCommand() *cobra.Command {
	command := &cobra.Command{Use: "status QUEUE", Short: "Show a queue's use, settings and users", Args: cobra.ExactArgs(1)}
	output := cli.AddOutputFlag(command)
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, args []string) error {
		queue, err := c.QueueStatus(command.Context(), args[0])
		if err != nil {
			return err
		}
		return output.Print(describe.NewQueue(queue), func(t *cli.Table) { describe.QueueDetails(t, queue) })
	})
	return command
}

func newQueueApplyCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "apply FILE", Short: "Replace the queues with those of a YAML file (- for stdin), and show the difference", Args: cobra.ExactArgs(1),
		Example: "  printf 'queues:\\n  etl: {guarantee: 70%%}\\n  default: {guarantee: 30%%}\\n' | bobbin queue apply -",
	}
	request := &api.ApplyQueuesRequest{}
	command.Flags().BoolVar(&request.DryRun, "dry-run", false, "check the file and show the difference, but change nothing")
	command.Flags().BoolVar(&request.Force, "force", false, "go ahead even if applications lose their queue, which kills them")
	output := cli.AddOutputFlag(command)
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, args []string) (err error) {
		if request.Text, err = readQueueFile(args[0], command.InOrStdin()); err != nil {
			return err
		}
		changes, err := c.ApplyQueues(command.Context(), request)
		if err != nil {
			return err
		}
		view := struct {
			Applied bool     `json:"applied"`
			Changes []string `json:"changes"`
		}{!request.DryRun, append([]string{}, changes...)}
		return output.Print(view, func(t *cli.Table) {
			for _, change := range changes {
				t.Row(change)
			}
			switch {
			case len(changes) == 0:
				t.Row("No changes.")
			case request.DryRun:
				t.Row("Not applied: this was a dry run.")
			default:
				t.Row("Applied.")
			}
		})
	})
	return command
}

// readQueueFile checks the file too, so that an error can name it.
func readQueueFile(path string, source io.Reader) ([]byte, error) {
	if path == "-" {
		path = "stdin"
	} else {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	}
	text, err := io.ReadAll(io.LimitReader(source, scheduler.MaxConfigBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) == 0 {
		return nil, fmt.Errorf("%s is empty; to go back to the single default queue, apply a file that says \"queues:\"", path)
	}
	if _, err := scheduler.ParseConfig(text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

func newQueueExportCommand() *cobra.Command {
	command := &cobra.Command{Use: "export", Short: "Print the queue file in force, as it was written", Args: cobra.NoArgs}
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, _ []string) error {
		text, err := c.ExportQueues(command.Context())
		if err != nil {
			return err
		}
		if len(text) == 0 {
			text = []byte("queues:\n  " + scheduler.DefaultQueue + ":\n")
		}
		_, err = command.OutOrStdout().Write(text)
		return err
	})
	return command
}
