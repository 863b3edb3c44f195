// Package vitals holds the metrics that both daemons have, and that `bobbin doctor` reads.
package vitals

import (
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/version"
)

// The metrics' names.
const (
	Build             = "bobbin_build_info"
	CertificateExpiry = "bobbin_certificate_expiry_timestamp_seconds"
	AuthorityExpiry   = "bobbin_authority_expiry_timestamp_seconds"
	DiskAvailable     = "bobbin_disk_available_bytes"
	DiskSize          = "bobbin_disk_size_bytes"
)

// Register adds a daemon's version, its certificates' ends, and the room on its folders' disks.
func Register(registry prometheus.Registerer, identity *auth.Identity, dirs ...string) {
	gauge := func(name, help string, labels prometheus.Labels, read func() float64) {
		registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, read))
	}
	gauge(Build, "1, with the daemon's version as a label.", prometheus.Labels{"version": version.Number()}, func() float64 { return 1 })
	gauge(CertificateExpiry, "When the daemon's certificate expires.", nil, func() float64 { return float64(identity.Expiry().Unix()) })
	gauge(AuthorityExpiry, "When the cluster's authority expires.", nil, func() float64 { return float64(identity.AuthorityExpiry().Unix()) })
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(dirs))) {
		d, labels := &disk{dir: dir}, prometheus.Labels{"path": strings.ToValidUTF8(dir, "?")}
		gauge(DiskAvailable, "Free space on the disk of one of the daemon's folders.", labels, func() float64 { return d.look().available })
		gauge(DiskSize, "The size of that disk.", labels, func() float64 { return d.look().size })
	}
}

type room struct{ available, size float64 }

type disk struct {
	dir string

	mu      sync.Mutex
	last    room
	looking chan struct{} // Closed when the look under way ends.
}

// look gives the last figures for a disk that hangs, and zeros for one that fails, so that the other metrics still get out.
func (d *disk) look() room {
	d.mu.Lock()
	if d.looking == nil {
		d.looking = make(chan struct{})
		go d.measure()
	}
	looking := d.looking
	d.mu.Unlock()
	select {
	case <-looking:
	case <-time.After(time.Second):
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.last
}

func (d *disk) measure() {
	var stat syscall.Statfs_t
	_ = syscall.Statfs(d.dir, &stat)
	d.mu.Lock()
	defer d.mu.Unlock()
	close(d.looking)
	d.last, d.looking = room{float64(stat.Bavail) * float64(stat.Bsize), float64(stat.Blocks) * float64(stat.Bsize)}, nil
}
