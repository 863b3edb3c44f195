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
	"github.com/bobbin-cluster/bobbin/internal/version"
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
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("Run work", newNewCommand(), newSubmitCommand(), newRunCommand(), newStreamCommand(), newHadoopConfigCommand())
	group("Follow it", newAppCommand(), newLogsCommand(), newWhyCommand(), newTopCommand(), newUICommand())
	group("Start a cluster", newDevCommand(), newInitCommand(), newResourceManagerCommand(), newNodeManagerCommand())
	group("Look after it", newClusterCommand(), newNodeCommand(), newQueueCommand(), newUserCommand(), newDoctorCommand(), newMonitoringConfigCommand())
	root.AddCommand(newVersionCommand())
	root.AddCommand(optionalCommands...)
	return root
}
