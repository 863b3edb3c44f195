package main

import (
	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/appmaster/commands"
	"github.com/bobbin-cluster/bobbin/internal/exit"
)

func newStreamCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "stream [flags] --input PATH --output DIR --mapper CMD",
		Short:   "Map, sort and reduce with commands, as Hadoop Streaming does",
		Example: `  bobbin stream --input books/ --output counts/ --mapper 'python3 map.py' --reducer 'python3 reduce.py' --reducers 8`,
		Args:    cobra.NoArgs,
	}
	readConfig := addApplicationFlags(command)
	var stream commands.Stream
	flags := command.Flags()
	flags.StringArrayVar(&stream.Inputs, "input", nil, "a file, a folder or a glob; may be repeated")
	flags.StringVar(&stream.Output, "output", "", "the folder to write, which must be new or empty")
	flags.StringVar(&stream.Mapper, "mapper", "", "shell text that turns lines into KEY<tab>VALUE lines")
	flags.StringVar(&stream.Combiner, "combiner", "", "shell text that shortens each map task's sorted lines")
	flags.StringVar(&stream.Reducer, "reducer", "", "shell text that is given all the lines of its keys, sorted (default cat)")
	flags.IntVar(&stream.Reducers, "reducers", 1, "the number of reducers and output files; with 0 the mappers write them")
	command.RunE = func(command *cobra.Command, _ []string) error {
		config, err := readConfig()
		if err != nil {
			return err
		}
		if err := stream.Check(); err != nil {
			return exit.Usagef("%v", err)
		}
		return stream.Submit(command.Context(), config)
	}
	return command
}
