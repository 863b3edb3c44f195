package main

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/internal/monitoring"
	"github.com/bobbin-cluster/bobbin/internal/text"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

func newMonitoringConfigCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "monitoring-config DIR",
		Short: "Write Prometheus's configuration, alert rules and a Grafana dashboard",
		Long: `Write prometheus.yml, alerts.yml, dashboard.json, ca.pem and token for this cluster, in place
of any that DIR has. The token is the profile's, so make a user for Prometheus first.`,
		Example: "  (umask 077; bobbin user add prometheus > prometheus.yaml)\n  bobbin --profile prometheus.yaml monitoring-config monitoring",
		Args:    cobra.ExactArgs(1),
		RunE: withClient(func(command *cobra.Command, c *client.Client, args []string) error {
			token, err := profileToken(command)
			if err != nil {
				return err
			}
			if err := monitoring.Write(command.Context(), c, token, args[0]); err != nil {
				return err
			}
			command.PrintErrf("Start Prometheus with --config.file=%s, and import %s into Grafana.\n",
				text.Line(filepath.Join(args[0], "prometheus.yml")), text.Line(filepath.Join(args[0], "dashboard.json")))
			return nil
		}),
	}
}
