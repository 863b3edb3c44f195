package doctor

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/rpc"
	"github.com/bobbin-cluster/bobbin/internal/vitals"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

const (
	probeTimeout    = 5 * time.Second
	clusterTimeout  = 20 * time.Second
	parallelProbes  = 64
	maxMetricsBytes = 32 << 20
)

// survey is all that was seen of a cluster.
type survey struct {
	now time.Time
	// refusal is why the leader did not describe the cluster. The daemons are then the profile's addresses.
	refusal error
	daemons []*daemon
}

type daemon struct {
	role    auth.Role
	name    string
	rpc     string
	http    string
	manager *api.Manager
	node    *api.Node

	rpcErr, shuffleErr, httpErr error
	// seen is whether its metrics were read, which the rest comes from.
	seen                         bool
	version                      string
	certificateEnd, authorityEnd time.Time
	skew                         time.Duration // The least by which its clock is ahead.
	disks                        map[string]disk
}

type disk struct{ available, size int64 }

func (d *daemon) String() string { return string(d.role) + " " + d.name }

func takeSurvey(ctx context.Context, c *client.Client) survey {
	s := survey{now: time.Now()}
	if s.daemons, s.refusal = listDaemons(ctx, c); s.refusal != nil {
		for _, address := range c.Addresses() {
			s.daemons = append(s.daemons, &daemon{role: auth.RoleManager, name: address, rpc: address})
		}
	}
	var probes errgroup.Group
	probes.SetLimit(parallelProbes)
	for _, d := range s.daemons {
		if d.node.GetState() != api.NodeState_NODE_STATE_LOST {
			probes.Go(func() error {
				d.probe(ctx, c.Authority())
				return nil
			})
		}
	}
	_ = probes.Wait() // Each daemon holds its own errors.
	return s
}

func listDaemons(ctx context.Context, c *client.Client) (daemons []*daemon, err error) {
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	managers, err := c.Managers(ctx)
	if err != nil {
		return nil, rpc.Plain(err)
	}
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return nil, rpc.Plain(err)
	}
	for _, m := range managers {
		daemons = append(daemons, &daemon{role: auth.RoleManager, name: m.GetName(), rpc: m.GetAddress(), http: m.GetHttp(), manager: m})
	}
	for _, n := range nodes {
		info := n.GetInfo()
		daemons = append(daemons, &daemon{role: auth.RoleNode, name: info.GetId(), rpc: info.GetRpcAddress(), http: info.GetHttpUrl(), node: n})
	}
	return daemons, nil
}

func (d *daemon) probe(ctx context.Context, authority string) {
	config, err := auth.ClientConfig(authority, d.role)
	if err != nil {
		d.rpcErr = err
		return
	}
	dialer := &net.Dialer{Timeout: probeTimeout}
	if d.rpcErr = hangUp((&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, "tcp", d.rpc)); d.rpcErr != nil {
		return
	}
	if d.node != nil {
		d.shuffleErr = hangUp(dialer.DialContext(ctx, "tcp", d.node.GetInfo().GetShuffleAddress()))
	}
	if d.http != "" {
		d.httpErr = d.readMetrics(ctx, config)
	}
}

func hangUp(conn net.Conn, err error) error {
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return failed.Err
	} else if err == nil {
		_ = conn.Close()
	}
	return err
}

func (d *daemon) readMetrics(ctx context.Context, config *tls.Config) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.http+"/metrics", nil)
	if err != nil {
		return err
	}
	web := http.Client{
		Timeout: 2 * probeTimeout, Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	sent := time.Now()
	response, err := web.Do(request)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer response.Body.Close()
	stamp, err := http.ParseTime(response.Header.Get("Date"))
	if response.StatusCode != http.StatusOK || err != nil {
		return fmt.Errorf("it answered %s", response.Status)
	}
	d.skew = leastSkew(sent, time.Now(), stamp)
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(io.LimitReader(response.Body, maxMetricsBytes))
	if err != nil {
		return err
	}
	each := func(name string, use func(label string, value int64)) {
		for _, metric := range families[name].GetMetric() {
			label := ""
			for _, pair := range metric.GetLabel() {
				label = pair.GetValue()
			}
			use(label, int64(metric.GetGauge().GetValue()))
		}
	}
	d.disks = map[string]disk{}
	each(vitals.Build, func(version string, _ int64) { d.version, d.seen = version, true })
	each(vitals.CertificateExpiry, func(_ string, unix int64) { d.certificateEnd = time.Unix(unix, 0) })
	each(vitals.AuthorityExpiry, func(_ string, unix int64) { d.authorityEnd = time.Unix(unix, 0) })
	each(vitals.DiskSize, func(path string, bytes int64) { d.disks[path] = disk{size: bytes} })
	each(vitals.DiskAvailable, func(path string, bytes int64) { d.disks[path] = disk{bytes, d.disks[path].size} })
	return nil
}

// leastSkew allows for a stamp that is cut to the second, and was made at any time between sent and received.
func leastSkew(sent, received, stamp time.Time) time.Duration {
	return max(0, stamp.Sub(received)) + min(0, stamp.Add(time.Second).Sub(sent))
}
