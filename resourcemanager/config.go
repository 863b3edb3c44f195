// Package resourcemanager is the daemon that shares a cluster's machines between
// applications. It wires the replica, the leader's services and the artifact store to one
// port, and prepares the folder that a manager runs from.
package resourcemanager

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"net"
	"os"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/artifacts"
	"github.com/bobbin-cluster/bobbin/resourcemanager/leader"
)

// The defaults of Config.
const (
	DefaultDir               = "/var/lib/bobbin/manager"
	DefaultListen            = ":7710"
	DefaultHTTP              = ":7711"
	DefaultArtifactRetention = 7 * 24 * time.Hour
	DefaultArtifactCapacity  = 32 * units.GiB
)

// Place is what a manager is called and where it is found. Its folder remembers it, so it
// needs giving only when the folder is made.
type Place struct {
	// Name defaults to the machine's. It cannot change.
	Name string `json:"name"`
	// Host is how others reach the manager. It defaults to Listen's host, if that names
	// one, and else to the machine's name. It cannot change, and nor can Listen's port.
	Host string `json:"host"`
	// Listen is the address for clients, nodes and the other managers.
	Listen string `json:"listen"`
	// HTTP is the address for metrics and health checks.
	HTTP string `json:"http"`
}

// Config describes one manager. Only Dir is required.
type Config struct {
	Dir string
	Place
	// Join is a join token, or a file that holds one, for a manager whose folder is new.
	Join string
	// HadoopListen is the address for YARN's clients and masters. Without one they are not served.
	HadoopListen string
	// ProxyPort shows applications' own pages, on the host of HTTP. Zero means any free port.
	ProxyPort int

	Timeouts leader.Timeouts
	// ArtifactRetention is how long an artifact that no application needs is kept.
	ArtifactRetention time.Duration
	// ArtifactCapacityBytes bounds all artifacts together.
	ArtifactCapacityBytes int64
	// CertificateLifetime is that of this manager's certificate, and of those that it gives to others.
	CertificateLifetime time.Duration

	Log *slog.Logger

	// beforeWrite lets tests slow or hang the log's disk.
	beforeWrite func()
}

func (c Config) withDefaults() Config {
	c.ArtifactRetention = cmp.Or(c.ArtifactRetention, DefaultArtifactRetention)
	c.ArtifactCapacityBytes = cmp.Or(c.ArtifactCapacityBytes, DefaultArtifactCapacity)
	c.CertificateLifetime = cmp.Or(c.CertificateLifetime, auth.DefaultLifetime)
	c.Log = cmp.Or(c.Log, slog.Default())
	return c
}

// CheckAddresses refuses what cannot be listened on, before a manager joins with it.
func (c Config) CheckAddresses() error {
	if _, err := portOf(cmp.Or(c.HadoopListen, ":0")); err != nil {
		return fmt.Errorf("--hadoop-listen %q must be host:port or :port", c.HadoopListen)
	}
	if c.ProxyPort < 0 || c.ProxyPort > math.MaxUint16 {
		return fmt.Errorf("--proxy-port %d is no port", c.ProxyPort)
	}
	_, err := c.or(Place{Name: "remembered", Host: "remembered"}).complete()
	return err
}

func (c Config) artifactPolicy() artifacts.Policy {
	return artifacts.Policy{Retention: c.ArtifactRetention, CapacityBytes: c.ArtifactCapacityBytes}
}

// or fills what p leaves empty from another place.
func (p Place) or(other Place) Place {
	return Place{cmp.Or(p.Name, other.Name), cmp.Or(p.Host, other.Host), cmp.Or(p.Listen, other.Listen), cmp.Or(p.HTTP, other.HTTP)}
}

// complete fills in the defaults, and checks the result.
func (p Place) complete() (Place, error) {
	machine, err := os.Hostname()
	if err != nil {
		return p, err
	}
	if host, _, _ := net.SplitHostPort(p.Listen); p.Host == "" && !isUnspecified(host) {
		p.Host = host
	}
	p = p.or(Place{machine, machine, DefaultListen, DefaultHTTP})
	if port, err := portOf(p.Listen); err != nil || port == 0 {
		return p, fmt.Errorf("--listen %q must be host:port or :port, with a fixed port", p.Listen)
	}
	if _, err := portOf(p.HTTP); err != nil {
		return p, fmt.Errorf("--http %q must be host:port or :port", p.HTTP)
	}
	if err := auth.CheckName(p.Name); err != nil {
		return p, fmt.Errorf("--name: %w", err)
	}
	return p, auth.CheckHost(p.Host)
}

// Address is the host:port that others dial.
func (p Place) Address() string {
	_, port, _ := net.SplitHostPort(p.Listen)
	return net.JoinHostPort(p.Host, port)
}

func isUnspecified(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

func portOf(address string) (int, error) {
	_, port, err := net.SplitHostPort(address)
	if err != nil {
		return 0, err
	}
	return net.LookupPort("tcp", port)
}
