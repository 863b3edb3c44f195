package artifacts

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/singleflight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/rpc"
	"github.com/bobbin-cluster/bobbin/internal/sleep"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/replica"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
)

const (
	// restPeriod is the least time between two passes over the disk.
	restPeriod   = time.Second
	auditPeriod  = time.Minute
	fetchTimeout = 10 * time.Minute
)

// Config is what a Keeper works with.
type Config struct {
	// Address is this manager's.
	Address string
	Store   *Store
	State   *state.Admin
	Ledger  *replica.Log[error]
	Replica *replica.Replica
	Peers   *rpc.Pool
	Policy  Policy
	// InUse returns the hashes that applications still need. It is called on the leader.
	InUse   func() map[string]bool
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Keeper looks after one manager's artifacts.
type Keeper struct {
	Config
	fetches  singleflight.Group
	incoming atomic.Int64 // The bytes of the uploads under way.
	missing  atomic.Int64
}

// NewKeeper returns a keeper, which needs Run on every manager and Collect on the leader.
func NewKeeper(config Config) *Keeper {
	k := &Keeper{Config: config}
	gauge := func(name, help string, value func() int64) {
		config.Metrics.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) }))
	}
	gauge("bobbin_artifacts", "Programs and files that the cluster stores.", func() int64 {
		count, _ := k.State.ArtifactTotals()
		return int64(count)
	})
	gauge("bobbin_artifacts_bytes", "The size of the artifacts, which every manager holds.", func() int64 {
		_, bytes := k.State.ArtifactTotals()
		return bytes
	})
	gauge("bobbin_artifacts_missing", "Artifacts that this manager lacks and could not fetch.", k.missing.Load)
	return k
}

// Run fetches what this manager lacks and removes what has been collected, until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	for pause := restPeriod; ; {
		if len(k.FetchMissing(ctx)) > 0 {
			pause = min(2*pause, auditPeriod)
		} else {
			pause = auditPeriod
		}
		// In this order: an artifact added between the two reads has a file newer than the time.
		before, wanted := k.State.CollectedUpTo(), k.State.Artifacts()
		if err := k.Store.Sweep(func(hash string) bool { return wanted[hash] != nil }, before); err != nil {
			k.Log.Warn("cannot remove collected artifacts", "error", err)
		}
		if sleep.For(ctx, restPeriod) != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-k.State.ArtifactsChanged():
			pause = restPeriod
		case <-time.After(pause):
		}
	}
}

// Missing returns the hashes of the artifacts that are not on this manager's disk.
func (k *Keeper) Missing() []string {
	var missing []string
	for hash := range k.State.Artifacts() {
		if !k.Store.Has(hash) {
			missing = append(missing, hash)
		}
	}
	return missing
}

// FetchMissing returns what is still missing once the other managers have been asked.
func (k *Keeper) FetchMissing(ctx context.Context) []string {
	var failure error
	missing := slices.DeleteFunc(k.Missing(), func(hash string) bool {
		err := k.Fetch(ctx, hash, "")
		if err != nil {
			failure = err
		}
		return err == nil
	})
	if before := k.missing.Swap(int64(len(missing))); len(missing) > int(before) && ctx.Err() == nil {
		k.Log.Warn("cannot fetch some artifacts yet", "count", len(missing), "error", failure)
	}
	return missing
}

// Fetch makes sure that an artifact is on this manager's disk. It asks source first, if
// given, and then the other members.
func (k *Keeper) Fetch(ctx context.Context, hash, source string) error {
	done := k.fetches.DoChan(hash, func() (any, error) {
		if k.Store.Keep(hash) {
			return nil, nil
		}
		// Others may be waiting for the same copy, so it outlives this caller.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fetchTimeout)
		defer cancel()
		err := errors.New("there is no other manager")
		for _, address := range k.sources(source) {
			if err = k.copyFrom(ctx, address, hash); err == nil {
				return nil, nil
			}
			err = fmt.Errorf("from %s: %w", address, rpc.Plain(err))
		}
		return nil, errors.New(err.Error()) // A peer's status must not pass for our own.
	})
	select {
	case result := <-done:
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// sources puts the leader early, since it is known to be alive.
func (k *Keeper) sources(first string) []string {
	leader, _ := k.Replica.Leader()
	var addresses []string
	for _, member := range append([]replica.Member{{Address: first}, leader}, k.Replica.Members()...) {
		if address := member.Address; address != "" && address != k.Address && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func (k *Keeper) copyFrom(ctx context.Context, address, hash string) error {
	conn, err := k.Peers.Fresh(address)
	if err != nil {
		return err
	}
	stream, err := api.NewPeerClient(conn).Read(ctx, &api.PeerReadRequest{Sha256: hash})
	if err != nil {
		return err
	}
	return k.Store.Put(hash, func(w io.Writer) error {
		_, err := rpc.Receive(w, stream.Recv)
		return err
	})
}

// Open returns an artifact's content, which it fetches first if this manager's copy is
// missing or damaged.
func (k *Keeper) Open(ctx context.Context, hash string) (*os.File, error) {
	file, err := k.Store.Open(hash)
	if err == nil {
		return file, nil
	}
	if errors.Is(err, ErrMismatch) {
		k.Log.Error("an artifact was damaged on disk; fetching it again", "error", err)
	}
	if err := k.Fetch(ctx, hash, ""); err != nil {
		return nil, errors.Join(ctx.Err(), status.Errorf(codes.DataLoss, "no manager within reach has the artifact %s (%v): submit again to upload it", hash, err))
	}
	return k.Store.Open(hash)
}

// Send streams the rest of a file and closes it.
func Send(file *os.File, stream grpc.ServerStreamingServer[api.Chunk]) error {
	defer file.Close()
	_, err := Writer(stream).ReadFrom(file)
	return err
}

// Writer writes to a stream of chunks.
func Writer(stream grpc.ServerStreamingServer[api.Chunk]) rpc.ChunkWriter {
	return func(chunk []byte) error { return stream.Send(&api.Chunk{Data: chunk}) }
}
