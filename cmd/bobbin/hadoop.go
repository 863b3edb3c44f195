package main

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/internal/exit"
	"github.com/bobbin-cluster/bobbin/internal/hadoopconf"
	"github.com/bobbin-cluster/bobbin/internal/text"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
	"github.com/bobbin-cluster/bobbin/resourcemanager/hadoop/capacity"
)

func newHadoopConfigCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "hadoop-config DIR", Short: "Write the files by which Spark, Flink and Hadoop's tools use this cluster as YARN", Args: cobra.ExactArgs(1),
		Example: "  bobbin hadoop-config conf && . conf/env.sh && spark-submit --master yarn job.py",
	}
	var folder hadoopconf.Folder
	command.Flags().StringVar(&folder.DefaultFS, "default-fs", "file:///", "the `URL` of the file system where jobs are staged, which every node must see")
	command.Flags().StringVar(&folder.SparkHome, "spark-home", "", "the `folder` that holds Spark on every node, so that jobs need not upload it")
	command.PreRunE = func(*cobra.Command, []string) error {
		if parsed, err := url.Parse(folder.DefaultFS); err != nil || parsed.Scheme == "" {
			return exit.Usagef("--default-fs takes a URL such as hdfs://namenode:8020, not %q", folder.DefaultFS)
		}
		if folder.SparkHome != "" && !filepath.IsAbs(folder.SparkHome) {
			return exit.Usagef("--spark-home takes an absolute path, not %q", folder.SparkHome)
		}
		return nil
	}
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, args []string) error {
		token, err := profileToken(command)
		if err != nil {
			return err
		}
		managers, err := c.Managers(command.Context())
		if err != nil {
			return err
		}
		folder.Dir, folder.Bearer, folder.Managers = args[0], token, hadoopconf.Reachable(managers)
		if err := folder.Write(command.Context()); err != nil {
			return err
		}
		for _, m := range folder.Managers {
			if m.GetUnreachable() != "" {
				command.PrintErrf("Manager %s does not answer, so its Hadoop port is taken to be %s.\n", m.GetName(), m.GetHadoop())
			}
		}
		command.PrintErrf("The folder holds your credential, so keep it private. To use it:\n\n  . %s\n", filepath.Join(args[0], "env.sh"))
		return nil
	})
	return command
}

func newQueueImportCommand() *cobra.Command {
	return &cobra.Command{
		Use: "import capacity-scheduler.xml", Short: "Print YARN's queues as a queue file, and list what could not be carried over", Args: cobra.ExactArgs(1),
		Example: "  bobbin queue import capacity-scheduler.xml > queues.yaml && bobbin queue apply queues.yaml",
		RunE: func(command *cobra.Command, args []string) error {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			queues, notes, err := capacity.Convert(file)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			for _, note := range notes {
				command.PrintErrln(text.Line(note))
			}
			_, err = command.OutOrStdout().Write(queues)
			return err
		},
	}
}
