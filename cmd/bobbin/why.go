package main

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/internal/describe"
	"github.com/bobbin-cluster/bobbin/internal/text"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

func newWhyCommand() *cobra.Command {
	command := &cobra.Command{Use: "why ID", Short: "Say why an application waits, or why it ended", Args: applicationIDs(cobra.ExactArgs(1))}
	output := cli.AddOutputFlag(command)
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, args []string) error {
		app, err := c.StatusWithContainers(command.Context(), args[0])
		if err != nil {
			return err
		}
		nodes, err := c.Nodes(command.Context())
		if err != nil {
			return err
		}
		lines := describe.Why(app, nodes, time.Now())
		answer := struct {
			ID      string   `json:"id"`
			State   string   `json:"state"`
			Reasons []string `json:"reasons"`
		}{app.Id, app.State.Text(), lines}
		return output.Print(answer, func(t *cli.Table) {
			for line := range strings.SplitSeq(text.Lines(strings.Join(lines, "\n  ")), "\n") {
				t.Row(line)
			}
		})
	})
	return command
}
