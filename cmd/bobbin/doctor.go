package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/internal/doctor"
	"github.com/bobbin-cluster/bobbin/internal/exit"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

func newDoctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check the cluster, and say what to do about each problem",
		Long: `Check, from this machine, every daemon's reachability, certificate, clock, cgroups, disks and
version, and say what to do about each problem. It exits with 1 for a failure, and 0 for warnings.`,
		Args: cobra.NoArgs,
	}
	output := cli.AddOutputFlag(command)
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, _ []string) error {
		findings := doctor.Examine(command.Context(), c)
		if err := command.Context().Err(); err != nil {
			return err
		}
		err := output.Print(findings, func(t *cli.Table) { doctor.Rows(t, findings) })
		if err == nil && slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Level == doctor.Failure }) {
			return &exit.Error{Code: 1, Shown: true}
		}
		return err
	})
	return command
}
