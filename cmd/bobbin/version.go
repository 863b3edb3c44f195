package main

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/internal/version"
)

func newVersionCommand() *cobra.Command {
	command := &cobra.Command{Use: "version", Short: "Print this program's version", Args: cobra.NoArgs}
	output := cli.AddOutputFlag(command)
	command.RunE = func(*cobra.Command, []string) error {
		number, platform := version.Number(), runtime.GOOS+"/"+runtime.GOARCH
		return output.Print(map[string]string{"version": number, "go": runtime.Version(), "platform": platform}, func(t *cli.Table) {
			t.Row("bobbin " + number + " (" + runtime.Version() + ", " + platform + ")")
		})
	}
	return command
}
