package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/internal/exit"
	"github.com/bobbin-cluster/bobbin/internal/join"
	"github.com/bobbin-cluster/bobbin/internal/profile"
	"github.com/bobbin-cluster/bobbin/internal/settings"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

func addManagerDirFlag(flags *pflag.FlagSet, dir *string) {
	flags.StringVar(dir, "dir", resourcemanager.DefaultDir, "the manager's `folder`: its keys, log and artifacts")
}

func addPlaceFlags(flags *pflag.FlagSet, place *resourcemanager.Place) {
	flags.StringVar(&place.Name, "name", "", "the manager's name (default the machine's)")
	flags.StringVar(&place.Host, "host", "", "the name or address by which other machines reach it (default that of --listen, then the machine's name)")
	flags.StringVar(&place.Listen, "listen", "", "the `address` for clients, nodes and other managers (default "+resourcemanager.DefaultListen+")")
	flags.StringVar(&place.HTTP, "http", "", "the `address` for the web UI, the REST API, metrics and health checks (default "+resourcemanager.DefaultHTTP+")")
}

func newInitCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "init",
		Short: "Make a new cluster: its authority, its first manager and the admin's profile",
		Args:  cobra.NoArgs,
	}
	var dir string
	var place resourcemanager.Place
	addManagerDirFlag(command.Flags(), &dir)
	addPlaceFlags(command.Flags(), &place)
	certificate := command.Flags().String("ca-cert", "", "a PEM `file` with the certificate of your own authority, then those of its issuers (default a new authority)")
	key := command.Flags().String("ca-key", "", "a PEM `file` with that authority's key")
	command.MarkFlagsRequiredTogether("ca-cert", "ca-key")
	command.RunE = func(command *cobra.Command, _ []string) error {
		path, err := profile.Path(profileFlag(command))
		if err != nil {
			return err
		}
		keep := func(access client.Config) error {
			if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%s exists, and may be the only way into another cluster: pass --profile with a new path", path)
			}
			return profile.Profile{Addresses: access.Addresses, Authority: access.Authority, Token: access.Token}.Save(path)
		}
		if command.Flags().Changed("ca-cert") {
			err = resourcemanager.InitWithAuthority(*certificate, *key, dir, place, keep)
		} else {
			err = resourcemanager.Init(dir, place, keep)
		}
		if err != nil {
			return err
		}
		command.PrintErrf("Made a new cluster. The admin's profile is %s.\nStart its first manager (from a package, with `systemctl enable --now bobbin-resourcemanager`),\nthen add the other machines:\n\n", path)
		command.PrintErrf("  bobbin resourcemanager --dir %s\n  bobbin cluster add manager\n  bobbin cluster add node\n", dir)
		return nil
	}
	return command
}

func newResourceManagerCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "resourcemanager",
		Short: "Run a resource manager",
		Long: `Run a resource manager, from a folder that "bobbin init" or "bobbin cluster restore" made,
or that --join makes now. The folder remembers the manager's name and addresses.`,
		Args: cobra.NoArgs,
	}
	var config resourcemanager.Config
	capacity := units.Size(resourcemanager.DefaultArtifactCapacity)
	flags := command.Flags()
	flags.SortFlags = false
	addManagerDirFlag(flags, &config.Dir)
	addPlaceFlags(flags, &config.Place)
	join.AddFlag(flags, &config.Join)
	flags.IntVar(&config.ProxyPort, "proxy-port", 0, "the port for applications' own web pages (default any free one)")
	flags.StringVar(&config.HadoopListen, "hadoop-listen", "", "the `address` for YARN's clients and masters, such as :8032 (default none)")
	flags.DurationVar(&config.Timeouts.Node, "node-timeout", 30*time.Second, "the silence after which a node's containers are given up")
	flags.DurationVar(&config.Timeouts.Master, "master-timeout", time.Minute, "the silence after which an application master has failed")
	flags.DurationVar(&config.ArtifactRetention, "artifact-retention", resourcemanager.DefaultArtifactRetention, "how long to keep a program or file after its last submit")
	flags.Var(&capacity, "artifact-capacity", "the disk space for programs and files; unused ones go early to make room")
	flags.DurationVar(&config.CertificateLifetime, "certificate-lifetime", auth.DefaultLifetime, "how long daemons' certificates last; they renew them after a third of it")
	logger := cli.AddLogFlags(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		switch err := config.CheckAddresses(); {
		case err != nil:
			return exit.Usagef("%v", err)
		case config.Timeouts.Node <= 0 || config.Timeouts.Master <= 0 || capacity <= 0:
			return exit.Usagef("--node-timeout, --master-timeout and --artifact-capacity must be more than 0")
		case config.CertificateLifetime < 30*time.Second:
			return exit.Usagef("--certificate-lifetime must be at least 30s")
		case config.ArtifactRetention < time.Minute:
			return exit.Usagef("--artifact-retention must be at least 1m, or a program could go between its upload and its submit")
		}
		config.ArtifactCapacityBytes, config.Log = int64(capacity), logger()
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(50) // Most of a manager's heap is state that stays, which the default would double.
		}
		err := resourcemanager.Run(command.Context(), config)
		if errors.Is(err, resourcemanager.ErrRemoved) {
			return &exit.Error{Code: join.ExitRemoved, Err: err}
		}
		return err
	}
	settings.Bind(command)
	return command
}
