package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/internal/describe"
	"github.com/bobbin-cluster/bobbin/internal/profile"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// profileFlag returns --profile, which is empty unless given.
func profileFlag(command *cobra.Command) string { return command.Flag("profile").Value.String() }

// profileToken returns the credential in the user's profile.
func profileToken(command *cobra.Command) (string, error) {
	path, err := profile.Find(profileFlag(command))
	if err != nil {
		return "", err
	}
	own, err := profile.Load(path)
	return own.Token, err
}

// withClient makes the RunE of a command that talks to the cluster of the user's profile.
func withClient(run func(command *cobra.Command, c *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		c, err := client.Connect(client.Options{Profile: profileFlag(command)})
		if err != nil {
			return err
		}
		defer c.Close()
		return run(command, c, args)
	}
}

// newListing returns a command that fetches a list, and prints its views as JSON or its rows as a table.
func newListing[Item, View any](
	use, short string,
	fetch func(*client.Client, context.Context) ([]Item, error),
	view func(Item) View,
	rows func(*cli.Table, []Item),
) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
	output := cli.AddOutputFlag(command)
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, _ []string) error {
		items, err := fetch(c, command.Context())
		if err != nil {
			return err
		}
		return output.Print(describe.Each(items, view), func(t *cli.Table) { rows(t, items) })
	})
	return command
}
