// Bobbin runs batch work on a cluster. This one program is the daemons and their client.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/appmaster/commands"
	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/internal/profile"
	"github.com/bobbin-cluster/bobbin/internal/version"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

func main() {
	commands.Init() // This program is also the driver and the executors of `run` and `stream`.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the program at once.
	os.Exit(cli.Execute(ctx, newRootCommand()))
}

// optionalCommands are those that a build tag adds.
var optionalCommands []*cobra.Command

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:     "bobbin",
		Short:   "Run batch work on one machine or ten thousand",
		Version: version.Number(),
	}
	root.PersistentFlags().String("profile", "", "the file that names the cluster and holds your credential (default $BOBBIN_PROFILE, then your config folder)")
	// Commands for users.
	root.AddCommand(newNewCommand(), newSubmitCommand(), newRunCommand(), newStreamCommand(), newAppCommand(), newLogsCommand(), newWhyCommand(), newUICommand(), newHadoopConfigCommand())
	// Commands for operators.
	root.AddCommand(newDevCommand(), newInitCommand(), newResourceManagerCommand(), newNodeManagerCommand(), newClusterCommand(), newUserCommand())
	root.AddCommand(newNodeCommand(), newQueueCommand(), newTopCommand(), newDoctorCommand(), newMonitoringConfigCommand(), newVersionCommand())
	root.AddCommand(optionalCommands...)
	return root
}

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
