package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/internal/devcluster"
	"github.com/bobbin-cluster/bobbin/internal/exit"
	"github.com/bobbin-cluster/bobbin/internal/profile"
	"github.com/bobbin-cluster/bobbin/internal/text"
	"github.com/bobbin-cluster/bobbin/internal/units"
)

func newDevCommand() *cobra.Command {
	command := &cobra.Command{Use: "dev", Short: "Run a whole cluster on this machine"}
	dir := command.PersistentFlags().String("dir", "", "the cluster's `folder` (default $XDG_STATE_HOME/bobbin/dev, and then its profile becomes your default)")
	command.AddCommand(newDevUpCommand(dir), newDevStatusCommand(dir), newDevDownCommand(dir))
	return command
}

func newDevUpCommand(dir *string) *cobra.Command {
	command := &cobra.Command{
		Use:   "up",
		Short: "Start the cluster, or those of its daemons that are dead",
		Long:  "Start the real daemons in the background, on loopback. Run again, it restarts the dead ones\nwith the same ports, state and settings, and adds as many as larger counts ask for.",
		Args:  cobra.NoArgs,
	}
	var options devcluster.Options
	var memory units.Size
	flags := command.Flags()
	flags.IntVar(&options.Managers, "managers", 0, "resource managers: 1, 3 or 5 (default 3)")
	flags.IntVar(&options.Nodes, "nodes", 0, "node managers (default 2)")
	flags.IntVar(&options.NodeCores, "node-cores", 0, "the cores that each node offers (default the machine's, and at least 4)")
	flags.Var(&memory, "node-memory", "the memory that each node offers (default 8g)")
	flags.StringArrayVar(&options.ManagerArgs, "manager-flag", nil, "a `flag` for the resource managers, such as --manager-flag=--node-timeout=5s")
	flags.StringArrayVar(&options.NodeArgs, "node-flag", nil, "a `flag` for the node managers")
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		switch {
		case flags.Changed("managers") && options.Managers != 1 && options.Managers != 3 && options.Managers != 5:
			return exit.Usagef("--managers must be 1, 3 or 5, not %d", options.Managers)
		case options.Nodes < 0 || options.Nodes > devcluster.MaxNodes:
			return exit.Usagef("--nodes must be from 0 to %d, not %d", devcluster.MaxNodes, options.Nodes)
		case flags.Changed("node-cores") && options.NodeCores < 1, flags.Changed("node-memory") && memory < 1:
			return exit.Usagef("--node-cores and --node-memory must be more than 0")
		case flags.Changed("nodes") && options.Nodes == 0:
			options.Nodes = devcluster.NoNodes
		}
		options.Dir, options.NodeMemoryBytes = *dir, int64(memory)
		if options.Binary, err = os.Executable(); err != nil {
			return err
		}
		cluster, err := devcluster.Up(command.Context(), options)
		if err != nil {
			return err
		}
		table := cli.NewTable(command.ErrOrStderr())
		daemonRows(table, cluster.Status(command.Context()))
		table.Row()
		if *dir == "" && cluster.BecomeDefault() {
			table.Row("The cluster is up, and is your default until `bobbin dev down`.")
		} else {
			table.Row("The cluster is up. To use it: export " + profile.Env + "=" + text.ShellWord(cluster.Profile()))
		}
		return table.Flush()
	}
	return command
}

func newDevStatusCommand(dir *string) *cobra.Command {
	command := &cobra.Command{Use: "status", Short: "List the cluster's daemons", Args: cobra.NoArgs}
	output := cli.AddOutputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		cluster, err := devcluster.Open(*dir)
		if err != nil {
			return err
		}
		daemons := cluster.Status(command.Context())
		return output.Print(daemons, func(t *cli.Table) { daemonRows(t, daemons) })
	}
	return command
}

func daemonRows(t *cli.Table, daemons []devcluster.Status) {
	t.Row("NAME", "ROLE", "PID", "STATE", "RPC", "HTTP")
	for _, d := range daemons {
		state := "dead"
		if d.Leader {
			state = "leader"
		} else if d.Alive {
			state = "alive"
		}
		t.Row(d.Name, d.Role, d.Pid, state, d.RPC, d.HTTP)
	}
}

func newDevDownCommand(dir *string) *cobra.Command {
	return &cobra.Command{
		Use:   "down",
		Short: "Stop the daemons and their containers; the state stays",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			cluster, err := devcluster.Open(*dir)
			if err != nil {
				return err
			}
			if cluster.Binary, err = os.Executable(); err != nil {
				return err
			}
			return cluster.Down(command.Context())
		},
	}
}
