// Package monitoring holds the files with which Prometheus and Grafana watch a cluster.
package monitoring

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/atomicfile"
	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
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
    # Any one manager names every daemon and driver. The token is good for nothing else.
    http_sd_configs:
`

// Discovery in Prometheus 2.42 sends no type of authorization unless it is given one.
const discovery = `      - url: %s
        refresh_interval: 15s
        authorization: {type: Bearer, credentials_file: token}
        tls_config: {ca_file: ca.pem}
`

// Write fills a folder for the cluster of an admin's client. Unless the folder has a monitor's
// token that still holds, it adds a monitor of that name.
func Write(ctx context.Context, admin *client.Client, monitor, dir string) error {
	config, err := configFor(ctx, admin)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := provideToken(ctx, admin, monitor, filepath.Join(dir, "token")); err != nil {
		return err
	}
	for name, content := range map[string]string{"prometheus.yml": config, "alerts.yml": alerts, "dashboard.json": dashboard, "ca.pem": admin.Authority()} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func provideToken(ctx context.Context, admin *client.Client, monitor, path string) error {
	if holdsMonitorToken(ctx, admin, path) {
		return nil
	}
	// The file is opened first, so that no monitor is added whose token cannot be kept.
	return atomicfile.Fill(path, func(file io.Writer) error {
		token, err := admin.AddUser(ctx, &api.AddUserRequest{Name: monitor, Monitor: true})
		if status.Code(err) == codes.AlreadyExists {
			return fmt.Errorf("the user %s exists, and %s is not its token: pick another --user, or run `bobbin user revoke %[1]s` first", monitor, path)
		} else if err != nil {
			return err
		}
		_, err = fmt.Fprintln(file, token)
		return err
	})
}

func configFor(ctx context.Context, c *client.Client) (string, error) {
	managers, err := c.Managers(ctx)
	if err != nil {
		return "", err
	}
	config := scrapeConfig
	for _, m := range managers {
		if m.GetUnreachable() != "" {
			return "", fmt.Errorf("the manager %s is down, so its HTTP address is not known: start or remove it first", m.GetName())
		}
		config += fmt.Sprintf(discovery, strconv.Quote(m.GetHttp()+"/ws/v1/cluster/targets"))
	}
	return config, nil
}

func holdsMonitorToken(ctx context.Context, c *client.Client, path string) bool {
	token, _ := os.ReadFile(path) // A missing file holds no token.
	if claims, _ := auth.PeekToken(string(token)); claims.Principal().Role != auth.RoleMonitor {
		return false
	}
	monitor := c.WithToken(strings.TrimSpace(string(token)))
	defer monitor.Close()
	_, err := monitor.Targets(ctx)
	return err == nil
}
