package main

import (
	"cmp"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/internal/exit"
	"github.com/bobbin-cluster/bobbin/internal/join"
	"github.com/bobbin-cluster/bobbin/internal/settings"
	"github.com/bobbin-cluster/bobbin/nodemanager"
)

func newNodeManagerCommand() *cobra.Command {
	config := nodemanager.DefaultConfig()
	var joining join.Options
	var newLog func() *slog.Logger
	command := &cobra.Command{
		Use:   "nodemanager",
		Short: "Run containers on this machine",
		Long: "Run containers on this machine. The first start needs a join token.\n\n" +
			"Stopping the daemon leaves its containers running, for the next one to adopt.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if config.Host == "" {
				config.Host, _ = os.Hostname() // The check below refuses an empty one.
			}
			if err := cmp.Or(config.Validate(), auth.CheckHost(config.Host)); err != nil {
				return exit.Usagef("%v", err)
			}
			joining.Dir, joining.Host = config.Dir, config.Host
			identity, cluster, err := join.Node(command.Context(), joining)
			if err != nil {
				return err
			}
			defer cluster.Close()
			return nodemanager.Run(command.Context(), config, identity, cluster, newLog())
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	addNodeDirFlag(flags, &config)
	join.AddFlag(flags, &joining.Token)
	flags.StringSliceVar(&joining.Addresses, "managers", nil, "resource managers to try, as host:port, besides those already known")
	flags.StringVar(&joining.Name, "name", "", "the node's name (default the machine's)")
	addNodeFlags(flags, &config)
	newLog = cli.AddLogFlags(command)
	settings.Bind(command)

	clean := &cobra.Command{
		Use:   "clean",
		Short: "Stop the containers that a stopped node manager has left running",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return nodemanager.Clean(command.Context(), config.Dir, newLog())
		},
	}
	addNodeDirFlag(clean.Flags(), &config)
	command.AddCommand(clean)
	return command
}

func addNodeDirFlag(flags *pflag.FlagSet, c *nodemanager.Config) {
	flags.StringVar(&c.Dir, "dir", c.Dir, "the `folder` for the node's key, state, logs and cache")
}

func addNodeFlags(flags *pflag.FlagSet, c *nodemanager.Config) {
	flags.StringVar(&c.Host, "host", "", "the name or address at which other machines reach this one (default the machine's name)")
	flags.StringVar(&c.Listen, "listen", c.Listen, "the `address` for application masters and readers of logs")
	flags.StringVar(&c.HTTP, "http", c.HTTP, "the `address` for the REST API, metrics and health checks")
	flags.StringVar(&c.ShuffleListen, "shuffle-listen", c.ShuffleListen, "the `address` of the shuffle service")
	flags.StringVar(&c.HadoopListen, "hadoop-listen", "", "the `address` for YARN's masters, such as :8041 (default none)")
	flags.StringVar(&c.Rack, "rack", c.Rack, "the node's rack")
	flags.StringSliceVar(&c.Labels, "label", nil, "a label that applications can ask for")

	flags.Int64Var(&c.Cores, "cores", 0, "the cores to offer (default all that the daemon may use)")
	flags.Var(&c.Memory, "memory", "the memory to offer (default all that the daemon may use, less 10% up to 4g)")
	flags.StringArrayVar(&c.Resources, "resource", nil, "a further resource to offer, as `NAME=COUNT`")
	flags.StringArrayVar(&c.Devices, "device", nil, "devices to hand out by id, as `NAME=ID,ID,...` with each id once")
	flags.StringArrayVar(&c.Disks, "disk", nil, "a `folder` for containers to work in, one per disk (default within --dir)")

	flags.StringToStringVar(&c.Users, "map-user", nil, "run a user's containers as an OS account or UID:GID, as `USER=ACCOUNT`")
	flags.StringSliceVar(&c.Trusted, "trust", nil, "`users`, or *, who may run without an account of their own: as the daemon's, or as nobody if that is root")
	flags.StringArrayVar(&c.Env, "env", nil, "a variable for every container, as `NAME=VALUE`, or NAME for the daemon's value")

	flags.BoolVar(&c.Cgroups, "cgroups", c.Cgroups, "use cgroups if there are the rights to")
	flags.BoolVar(&c.CPUBurst, "cpu-burst", c.CPUBurst, "let containers use idle cores beyond their own")
	flags.Int64Var(&c.MaxProcesses, "max-processes", c.MaxProcesses, "the processes and threads of one container, or 0 for no limit")
	flags.DurationVar(&c.KillGrace, "kill-grace", c.KillGrace, "the time between TERM and KILL")

	flags.Var(&c.CacheSize, "cache-size", "the size of the file cache, and the most that one file or unpacked archive may take")
	flags.Var(&c.LogSize, "log-size", "the output kept for one container, half for each stream")
	flags.Var(&c.LogTotalSize, "log-total-size", "the size past which the logs of ended containers are deleted, oldest first")
	flags.DurationVar(&c.LogRetention, "log-retention", c.LogRetention, "how long logs stay after their application ends")
	flags.StringVar(&c.LogArchive, "log-archive", "", "a storage `URL` to copy logs to when their application ends")

	flags.Var(&c.DiskReserve, "disk-reserve", "a disk with less than this free is left unused (default 5% of it, up to 2g)")
	flags.StringVar(&c.HealthScript, "health-script", "", "a `program` that fails, or prints a line beginning ERROR, if the node is unfit")
	flags.DurationVar(&c.HealthInterval, "health-interval", c.HealthInterval, "the time between health checks")
}
