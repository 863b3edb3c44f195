package backend

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os"
	"time"

	"google.golang.org/grpc"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/internal/apptls"
	"github.com/bobbin-cluster/bobbin/internal/rpc"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// Besides the endpoint's ExecutorEnv, a provider sets these for each executor. Bobbin's
// node managers do so by themselves.
const (
	// EnvExecutorID must differ for every executor that an application ever has.
	EnvExecutorID = api.EnvContainerID
	// EnvNode names its machine; the default is the host name.
	EnvNode = api.EnvNode
)

const envBootstrap = "BOBBIN_EXECUTOR"

// Bootstrap is what an executor process learns from its environment.
type Bootstrap struct {
	Driver Contact
	Spec   cm.ExecutorSpec
	// FilesDir holds the application's files; empty means the working directory.
	FilesDir  string
	Heartbeat time.Duration
	// ShuffleAddress and ShuffleDir are set if the node serves its map outputs.
	ShuffleAddress, ShuffleDir string
}

// ExecutorEnv returns the variables that make the program, started with the driver's
// arguments, an executor of this endpoint. They hold a secret. Call it after Listen.
// FilesDir is where the executor finds the application's files, if not where it starts.
func (e *Endpoint) ExecutorEnv(filesDir string) map[string]string {
	config := e.driver.Config()
	text, _ := json.Marshal(Bootstrap{ //nolint:errchkjson // Strings and numbers always encode.
		Driver: e.network.contact, FilesDir: filesDir, Heartbeat: min(config.Executor.Timeout/4, time.Second),
		Spec: cm.ExecutorSpec{Cores: e.capacity.Cores, MemoryBytes: e.capacity.MemoryBytes, Resources: e.capacity.Resources},
	})
	env := map[string]string{}
	maps.Copy(env, config.Env)
	env[cm.EnvRole], env[envBootstrap] = cm.RoleExecutor, string(text)
	return env
}

// ReadBootstrap reads an executor's environment, and takes the secret out of it.
func ReadBootstrap() (*Bootstrap, error) {
	b := &Bootstrap{}
	if err := json.Unmarshal([]byte(os.Getenv(envBootstrap)), b); err != nil {
		return nil, fmt.Errorf("reading $%s: %w", envBootstrap, err)
	}
	hostname, _ := os.Hostname()
	b.Spec.ID = cm.ExecutorID(os.Getenv(EnvExecutorID))
	b.Spec.Node, b.Spec.Host, b.Spec.Rack = cmp.Or(os.Getenv(EnvNode), hostname), os.Getenv(api.EnvHost), os.Getenv(api.EnvRack)
	b.ShuffleAddress, b.ShuffleDir = os.Getenv(api.EnvShuffleAddress), os.Getenv(api.EnvShuffleDir)
	if b.Spec.Host == "" {
		var err error
		if b.Spec.Host, err = LocalAddress(b.Driver.Address); err != nil {
			return nil, err
		}
	}
	return b, os.Unsetenv(envBootstrap)
}

// LocalAddress returns the address of this machine from which a host:port is reached.
// It sends nothing.
func LocalAddress(towards string) (string, error) {
	conn, err := net.Dial("udp", towards)
	if err != nil {
		return "", fmt.Errorf("finding a route to %s: %w", towards, err)
	}
	defer conn.Close()
	host, _, err := net.SplitHostPort(conn.LocalAddr().String())
	return host, err
}

// Dial returns a connection to the driver's port.
func (c Contact) Dial() (*grpc.ClientConn, error) {
	identity, err := apptls.NewIdentity(apptls.Secret(c.Secret))
	if err != nil {
		return nil, err
	}
	return rpc.Dial(c.Address, identity.Config(),
		grpc.WithAuthority(identity.Name()), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxOrdersBytes)))
}
