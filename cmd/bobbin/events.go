package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/internal/userstate"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

func newAppEventsCommand() *cobra.Command {
	fromCluster := withClient(func(command *cobra.Command, c *client.Client, args []string) error {
		app, err := c.Status(command.Context(), args[0])
		if err != nil {
			return err
		}
		if app.EventLogSha256 == "" {
			return fmt.Errorf("%s has no event log: a driver stores one when it ends", app.Id)
		}
		return c.Download(command.Context(), app.User, app.EventLogSha256, command.OutOrStdout())
	})
	return &cobra.Command{
		Use: "events ID", Short: "Print an application's event log, as JSON lines", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if _, err := api.ParseApplicationID(args[0]); err == nil {
				return fromCluster(command, args)
			}
			path, err := userstate.EventLogPath(args[0])
			if err != nil {
				return err
			}
			log, err := os.Open(path)
			if err != nil {
				return err
			}
			defer log.Close()
			_, err = io.Copy(command.OutOrStdout(), log)
			return err
		},
	}
}
