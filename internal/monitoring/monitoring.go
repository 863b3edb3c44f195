// Package monitoring holds the files with which Prometheus and Grafana watch a cluster.
package monitoring

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/atomicfile"
	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

var (
	//go:embed alerts.yml
	alerts string
	//go:embed dashboard.json
	dashboard string
)

// Prometheus takes relative paths from the file's own folder, so the folder can be moved.
const scrapeConfig = `# A whole configuration for Prometheus. To add Bobbin to another, copy rule_files and scrape_configs.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: bobbin
    tls_config: {ca_file: ca.pem}
    # Any one manager names every daemon. The token goes to the managers alone.
    http_sd_configs:
`

// Discovery in Prometheus 2.42 sends no type of authorization unless it is given one.
const discovery = `      - url: %s
        refresh_interval: 15s
        authorization: {type: Bearer, credentials_file: token}
        tls_config: {ca_file: ca.pem}
`

// Write fills a folder for the cluster of c. Prometheus will call it with the token.
func Write(ctx context.Context, c *client.Client, token, dir string) error {
	managers, err := c.Managers(ctx)
	if err != nil {
		return err
	}
	if claims, _ := auth.PeekToken(token); claims.Principal().Role == auth.RoleAdmin {
		return errors.New("this profile is an admin's, which Prometheus does not need: run `bobbin user add prometheus > prometheus.yaml`, and pass that as --profile")
	}
	config := scrapeConfig
	for _, m := range managers {
		if m.GetUnreachable() != "" {
			return fmt.Errorf("the manager %s is down, so its HTTP address is not known: start or remove it first", m.GetName())
		}
		config += fmt.Sprintf(discovery, strconv.Quote(m.GetHttp()+"/ws/v1/cluster/targets"))
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, content := range map[string]string{"prometheus.yml": config, "alerts.yml": alerts, "dashboard.json": dashboard, "ca.pem": c.Authority()} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			return err
		}
	}
	return atomicfile.Write(filepath.Join(dir, "token"), []byte(strings.TrimSpace(token)+"\n"))
}
