package main

import (
	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/internal/describe"
	"github.com/bobbin-cluster/bobbin/internal/profile"
	"github.com/bobbin-cluster/bobbin/resourcemanager"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

func newUserCommand() *cobra.Command {
	command := &cobra.Command{Use: "user", Short: "Add, list and revoke users"}
	command.AddCommand(newUserAddCommand(), newUserListCommand(), newUserRevokeCommand())
	return command
}

func newUserAddCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "add NAME",
		Short:   "Add a user, and print the profile to give them",
		Example: "  (umask 077; bobbin user add alice --groups etl,research > alice.yaml)",
		Args:    cobra.ExactArgs(1),
	}
	request := &api.AddUserRequest{}
	flags := command.Flags()
	flags.BoolVar(&request.Admin, "admin", false, "let the user manage the cluster, and see and kill any application")
	flags.StringSliceVar(&request.Groups, "groups", nil, "the user's groups, for queues' access lists and placement rules")
	flags.BoolVar(&request.Replace, "replace", false, "replace a user of that name, whose old profile then stops working")
	managerDir := flags.String("manager-dir", "", "use the certificate in this resource manager's `folder`, when no admin's profile is left")
	add := func(command *cobra.Command, c *client.Client, args []string) error {
		request.Name = args[0]
		token, err := c.AddUser(command.Context(), request)
		if err != nil {
			return err
		}
		return profile.Profile{Addresses: c.Addresses(), Authority: c.Authority(), Token: token}.Write(command.OutOrStdout())
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		if *managerDir == "" {
			return withClient(add)(command, args)
		}
		c, err := resourcemanager.Connect(*managerDir)
		if err != nil {
			return err
		}
		defer c.Close()
		return add(command, c, args)
	}
	return command
}

func newUserListCommand() *cobra.Command {
	return newListing("list", "List the users", (*client.Client).Users, describe.NewUser, describe.UserRows)
}

func newUserRevokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "revoke NAME",
		Short: "End a user's access, and kill their applications",
		Args:  cobra.ExactArgs(1),
		RunE: withClient(func(command *cobra.Command, c *client.Client, args []string) error {
			killed, err := c.RevokeUser(command.Context(), args[0])
			if err == nil {
				command.PrintErrf("Revoked %s. Applications killed: %d.\n", args[0], killed)
			}
			return err
		}),
	}
}
