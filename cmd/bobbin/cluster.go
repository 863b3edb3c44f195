package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/internal/describe"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

func newClusterCommand() *cobra.Command {
	command := &cobra.Command{Use: "cluster", Short: "Look after the resource managers: members, leadership, backups and the audit log"}
	command.AddCommand(newClusterStatusCommand(), newClusterAddCommand(), newClusterRemoveCommand(), newClusterTransferCommand(),
		newClusterBackupCommand(), newClusterRestoreCommand(), newClusterRecoverCommand(), newClusterAuditCommand())
	return command
}

func newClusterStatusCommand() *cobra.Command {
	return newListing("status", "List the resource managers, and how each is doing", (*client.Client).Managers, describe.NewManager, describe.ManagerRows)
}

func newClusterAddCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "add manager|node",
		Short: "Print a token with which new managers or nodes join",
		Long: `Print a token with which any number of new managers, or of nodes, can join until it expires.
It names the managers and pins their authority, so it is all that a new machine needs.`,
		ValidArgs: []string{"manager", "node"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
	}
	lifetime := command.Flags().Duration("lifetime", time.Hour, "how long the token lasts")
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, args []string) error {
		token, err := c.JoinToken(command.Context(), args[0], *lifetime)
		if err != nil {
			return err
		}
		daemon := map[string]string{"manager": "resourcemanager", "node": "nodemanager"}[args[0]]
		command.PrintErrf("Within %s, run `bobbin %s --join TOKEN` on the new machine, with this token:\n", *lifetime, daemon)
		_, err = fmt.Fprintln(command.OutOrStdout(), token.GetToken())
		return err
	})
	return command
}

func newClusterRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "remove MANAGER",
		Short: "Take a resource manager out of the cluster, and stop it",
		Long:  "Take a resource manager out of the cluster, and stop it. This is refused unless a quorum of\nthe others is up and has the whole log and every artifact.",
		Args:  cobra.ExactArgs(1),
		RunE: withClient(func(command *cobra.Command, c *client.Client, args []string) error {
			managers, err := c.Managers(command.Context())
			if err != nil {
				return err
			}
			if !slices.ContainsFunc(managers, func(m *api.Manager) bool { return m.GetName() == args[0] }) {
				return fmt.Errorf("no manager is named %q; the cluster has %v", args[0], describe.Each(managers, (*api.Manager).GetName))
			}
			if err := c.RemoveManager(command.Context(), args[0]); err != nil {
				return err
			}
			command.PrintErrf("Removed %s. Its folder still holds the cluster's keys: delete it.\n", args[0])
			return nil
		}),
	}
}

func newClusterTransferCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "transfer [MANAGER]",
		Short: "Hand the lead to another resource manager",
		Args:  cobra.MaximumNArgs(1),
		RunE: withClient(func(command *cobra.Command, c *client.Client, args []string) error {
			leader, err := c.TransferLeadership(command.Context(), append(args, "")[0])
			if err == nil {
				command.PrintErrf("%s leads.\n", leader)
			}
			return err
		}),
	}
}

func newClusterBackupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the state, the artifacts and the keys of a running cluster",
		Args:  cobra.ExactArgs(1),
		RunE: withClient(func(command *cobra.Command, c *client.Client, args []string) error {
			size, err := c.Backup(command.Context(), args[0])
			if err == nil {
				command.PrintErrf("Wrote %s (%s). It holds the cluster's keys: keep it secret.\n", args[0], units.FormatSize(size))
			}
			return err
		}),
	}
}

func newClusterRestoreCommand() *cobra.Command {
	command := &cobra.Command{Use: "restore FILE", Short: "Make the first manager of a cluster from a backup", Args: cobra.ExactArgs(1)}
	var dir string
	var place resourcemanager.Place
	addManagerDirFlag(command.Flags(), &dir)
	addPlaceFlags(command.Flags(), &place)
	command.RunE = func(command *cobra.Command, args []string) error {
		restored, err := resourcemanager.Restore(args[0], dir, place)
		if err != nil {
			return err
		}
		command.PrintErrf("Restored the state of %s, with %d artifacts. Profiles and nodes stay good; if they do not know\n%s, put it in their addresses and --managers.\n",
			restored.Taken.Format(time.RFC3339), restored.Artifacts, restored.Address)
		printRegrowth(command, dir)
		return nil
	}
	return command
}

func newClusterRecoverCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "recover",
		Short: "Make a stopped manager the only member, after a quorum is lost for good",
		Long: `Make a stopped manager the only member of its cluster. This is for when most managers are
lost for good. Whatever only they had is lost too, so run it on the survivor with the highest
bobbin_raft_applied_index. The other managers are shut out, and must join again from empty folders.`,
		Args: cobra.NoArgs,
	}
	var dir string
	addManagerDirFlag(command.Flags(), &dir)
	command.RunE = func(command *cobra.Command, _ []string) error {
		recovered, err := resourcemanager.Recover(dir)
		if err != nil {
			return err
		}
		command.PrintErrf("%s is now the only manager, with the log up to index %d. Make sure that the others stay stopped.\n", recovered.Address, recovered.AppliedIndex)
		if recovered.MissingArtifacts > 0 {
			command.PrintErrf("It lacks %d artifacts; applications that need them must be submitted again.\n", recovered.MissingArtifacts)
		}
		printRegrowth(command, dir)
		return nil
	}
	return command
}

func printRegrowth(command *cobra.Command, dir string) {
	command.PrintErrf("Start it, then add the other managers:\n\n  bobbin resourcemanager --dir %s\n  bobbin cluster add manager\n", dir)
}
