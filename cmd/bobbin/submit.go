package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/internal/exit"
	"github.com/bobbin-cluster/bobbin/internal/submit"
	"github.com/bobbin-cluster/bobbin/internal/units"
)

func newSubmitCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "submit [flags] PROGRAM [ARG...]",
		Short: "Run a Go program that is built on Bobbin",
		Example: `  bobbin submit --master 'local[2]' bin/examples/wordcount books/ counts/
  bobbin submit --deploy-mode cluster --num-executors 8 bin/examples/wordcount books/ counts/`,
		Args: cobra.MinimumNArgs(1),
	}
	readConfig := addApplicationFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		config, err := readConfig()
		if err != nil {
			return err
		}
		config.Program, config.Args = args[0], args[1:]
		return submit.Run(command.Context(), config, command.OutOrStdout(), command.ErrOrStderr())
	}
	return command
}

// addApplicationFlags adds the flags that describe an application, which end at the first
// argument. It returns the function that reads them.
func addApplicationFlags(command *cobra.Command) func() (*cm.Config, error) {
	config := cm.NewConfig()
	flags := command.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&config.Master, "master", "", "the master URL (default yarn if there is a profile, else local[*])")
	flags.StringVar((*string)(&config.DeployMode), "deploy-mode", string(config.DeployMode), "where the driver runs: client or cluster")
	flags.StringVar(&config.Name, "name", "", "the application's name (default the program's)")
	flags.StringVar(&config.Queue, "queue", "", "the queue to run in")
	flags.IntVar(&config.Priority, "priority", 0, "its priority within the queue, higher first")
	flags.IntVar(&config.Executor.Count, "num-executors", 0, "a fixed number of executors (default as many as the work needs)")
	flags.IntVar(&config.Executor.Cores, "executor-cores", config.Executor.Cores, "cores per executor")
	flags.Var((*units.Size)(&config.Executor.MemoryBytes), "executor-memory", "memory per executor, overhead included")
	flags.Var((*units.Size)(&config.Driver.MemoryBytes), "driver-memory", "memory for a cluster-mode driver")
	files := flags.StringArray("files", nil, "files to send to the driver and every executor, as `F,...`")
	archives := flags.StringArray("archives", nil, "zip or tar files to send and unpack, as `A,...`")
	flags.BoolVar(&config.Detach, "detach", false, "in cluster mode, print the application's id and return")
	settings := flags.StringArray("conf", nil, "a setting, as KEY=VALUE; may be repeated")

	return func() (*cm.Config, error) {
		config.Profile, config.Files, config.Archives = profileFlag(command), splitPaths(*files), splitPaths(*archives)
		if flags.Changed("num-executors") && config.Executor.Count == 0 {
			return nil, exit.Usagef("--num-executors must be at least 1; leave it out for as many as the work needs")
		}
		for _, setting := range *settings {
			key, value, ok := strings.Cut(setting, "=")
			if !ok {
				return nil, exit.Usagef("--conf %s: want KEY=VALUE", setting)
			}
			if err := config.Set(key, value); err != nil {
				return nil, exit.Usagef("--conf: %v", err)
			}
		}
		if err := config.Validate(); err != nil {
			return nil, exit.Usagef("%v", err)
		}
		return config, nil
	}
}

// splitPaths cuts each list at its commas, unless it is the name of a file as it stands.
func splitPaths(lists []string) (paths []string) {
	for _, list := range lists {
		if _, err := os.Stat(list); err == nil {
			paths = append(paths, list)
		} else {
			paths = append(paths, strings.FieldsFunc(list, func(r rune) bool { return r == ',' })...)
		}
	}
	return paths
}
