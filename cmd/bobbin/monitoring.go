package main

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/internal/monitoring"
	"github.com/bobbin-cluster/bobbin/internal/text"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

func newMonitoringConfigCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "monitoring-config DIR",
		Short: "Write Prometheus's configuration, alert rules and a Grafana dashboard",
		Long: `Write prometheus.yml, alerts.yml, dashboard.json and ca.pem for this cluster, in place of any that
DIR has. Unless DIR has a token that still holds, also add a monitor, a user who can only list what
to scrape, and write its token. This takes an admin's profile.`,
		Example: "  bobbin monitoring-config /etc/prometheus/bobbin",
		Args:    cobra.ExactArgs(1),
	}
	monitor := command.Flags().String("user", "prometheus", "the `name` of the monitor to add")
	command.RunE = withClient(func(command *cobra.Command, c *client.Client, args []string) error {
		if err := monitoring.Write(command.Context(), c, *monitor, args[0]); err != nil {
			return err
		}
		command.PrintErrf("Start Prometheus with --config.file=%s, and import %s into Grafana.\n",
			text.Line(filepath.Join(args[0], "prometheus.yml")), text.Line(filepath.Join(args[0], "dashboard.json")))
		return nil
	})
	return command
}
