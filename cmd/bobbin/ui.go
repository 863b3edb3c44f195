package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
	"github.com/bobbin-cluster/bobbin/resourcemanager/ui"
)

func newUICommand() *cobra.Command {
	return &cobra.Command{
		Use: "ui", Short: "Print a link that signs you in to the web UI", Args: cobra.NoArgs,
		Long: "Print a link that signs you in to the web UI. It works once, within 10 minutes; the session lasts 12 hours.",
		RunE: withClient(func(command *cobra.Command, c *client.Client, _ []string) error {
			token, err := profileToken(command)
			if err != nil {
				return err
			}
			link, err := ui.SignInLink(command.Context(), c, token)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(command.OutOrStdout(), link)
			return err
		}),
	}
}
