package executor

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/backend"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
	"github.com/bobbin-cluster/bobbin/internal/apptls"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func init() { cm.RegisterRole(cm.RoleExecutor, runProcess) }

// LimitMemory makes the garbage collector work to keep the process within its container.
// The rest is for what the runtime does not count, such as the program's text.
func LimitMemory(containerBytes int64) {
	debug.SetMemoryLimit(containerBytes / 100 * 85)
	ballast = make([]byte, min(containerBytes/32, 32<<20))
}

// ballast is never touched, so it takes no memory. It counts as live, which keeps the collector
// from running every few MiB while tasks stream records through a heap that holds little.
var ballast []byte //nolint:unused // Holding it is its use.

func runProcess(ctx context.Context) error {
	boot, err := backend.ReadBootstrap()
	if err != nil {
		return err
	}
	LimitMemory(boot.Spec.MemoryBytes)
	return boot.Attach(ctx, func(report func(*protocol.Report)) (cm.Executor, error) {
		worker, err := startWorker(boot)
		if err != nil {
			return nil, err
		}
		return New(boot.Spec, worker, report), nil
	})
}

// WorkerConfig describes an executor to its data path.
func WorkerConfig(spec cm.ExecutorSpec, filesDir string) graph.WorkerConfig {
	return graph.WorkerConfig{
		Executor: string(spec.ID), Node: spec.Node, Host: spec.Host,
		MemoryBytes: spec.MemoryBytes, Cores: spec.Cores, FilesDir: filesDir,
	}
}

// startWorker serves the executor's map outputs itself, unless its node does.
func startWorker(boot *backend.Bootstrap) (*graph.Worker, error) {
	filesDir, err := filepath.Abs(cmp.Or(boot.FilesDir, "."))
	if err != nil {
		return nil, err
	}
	config := WorkerConfig(boot.Spec, filesDir)
	config.ScratchDir = os.Getenv(api.EnvContainerDir)
	if config.Identity, err = apptls.NewIdentity(apptls.Secret(boot.Driver.Secret)); err != nil {
		return nil, err
	}
	if boot.ShuffleAddress != "" {
		config.Address, config.ShuffleDir = boot.ShuffleAddress, boot.ShuffleDir
		return graph.NewWorker(config)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(boot.Spec.Host, "0"))
	if err != nil {
		return nil, fmt.Errorf("opening the executor's shuffle port: %w", err)
	}
	config.Address = listener.Addr().String()
	worker, err := graph.NewWorker(config)
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	go worker.Serve(listener)
	return worker, nil
}
