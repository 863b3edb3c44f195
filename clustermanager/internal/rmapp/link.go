// Package rmapp is what the cluster managers on Bobbin's resource manager share:
// reaching it, describing an application to it, and following one.
package rmapp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/backend"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// envFiles tells a cluster-mode driver what its executors must fetch.
const envFiles = "BOBBIN_FILES"

// ParseAddresses returns the managers that a URL such as yarn://a:1,b:2 lists.
func ParseAddresses(url string) ([]string, error) {
	scheme, list, _ := strings.Cut(url, "://")
	var addresses []string
	for address := range strings.SplitSeq(strings.TrimSuffix(list, "/"), ",") {
		address = strings.TrimSpace(address)
		host, port, err := net.SplitHostPort(address)
		if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || host == "" {
			return nil, cm.Usagef("in the master URL %q, %q is not host:port; the form is %s://h1:p,h2:p", url, address, scheme)
		}
		addresses = append(addresses, address)
	}
	return addresses, nil
}

// Link is an application's connection to the resource manager, with its files stored there.
type Link struct {
	*client.Client
	config       *cm.Config
	files        []*api.LocalFile
	manifestHash string
}

// Dial connects as the submitter, to these addresses or else the profile's, and uploads.
func Dial(ctx context.Context, config *cm.Config, options client.Options) (*Link, error) {
	paths, names := slices.Concat([]string{config.Program}, config.Files, config.Archives), slices.Clone(config.Args)
	for _, path := range paths {
		names = append(names, filepath.Base(path))
	}
	if i := slices.IndexFunc(names, func(name string) bool { return !utf8.ValidString(name) }); i >= 0 {
		return nil, cm.Usagef("%q is not UTF-8, which a cluster requires of arguments and of the names of files sent: rename the file, or name an input by its folder or a glob", names[i])
	}
	if strings.Contains(strings.Join(config.Args, " "), api.ContainerDirPlaceholder) {
		return nil, cm.Usagef("an argument holds %s, which a node would replace with a container's folder", api.ContainerDirPlaceholder)
	}
	c, err := client.Connect(options)
	if err != nil {
		return nil, err
	}
	link := &Link{Client: c, config: config}
	uploads, ctx := errgroup.WithContext(ctx)
	uploads.SetLimit(4)
	uploads.Go(func() error { return link.uploadManifest(ctx) })
	for i, path := range paths {
		file := &api.LocalFile{Name: filepath.Base(path), Archive: i > len(config.Files)}
		link.files = append(link.files, file)
		uploads.Go(func() error {
			artifact, err := c.Upload(ctx, path)
			if err != nil {
				return err
			}
			info, err := os.Stat(path)
			file.Sha256, file.Executable = artifact.Hash, i == 0 || err == nil && !file.Archive && info.Mode()&0o100 != 0
			return err
		})
	}
	if err := uploads.Wait(); err != nil {
		_ = c.Close()
		return nil, err
	}
	return link, nil
}

// Inherit connects as the attempt that the cluster has started this process to be.
func Inherit(config *cm.Config) (*Link, error) {
	link := &Link{config: config}
	if err := json.Unmarshal([]byte(os.Getenv(envFiles)), &link.files); err != nil {
		return nil, fmt.Errorf("cluster mode is for drivers that `bobbin submit` or Main has submitted: reading $%s: %w", envFiles, err)
	}
	var err error
	if config.Manifest, err = readManifest(); err != nil {
		return nil, err
	}
	link.Client, err = client.FromEnvironment()
	return link, errors.Join(err, os.Unsetenv(client.EnvToken), os.Unsetenv(envFiles))
}

// DriverHost returns where containers can reach this process.
func (l *Link) DriverHost() (string, error) {
	if l.config.DeployMode == cm.ClusterMode {
		return os.Getenv(api.EnvHost), nil
	}
	if host := l.config.Driver.Host; host != "" {
		return host, nil
	}
	return backend.LocalAddress(l.Addresses()[0])
}

// Spec describes the application, with no master yet.
func (l *Link) Spec() *api.ApplicationSpec {
	config := l.config
	return &api.ApplicationSpec{
		Name: config.Name, Type: "bobbin", Queue: config.Queue, Priority: int32(config.Priority),
		MaxAttempts: int32(config.Driver.MaxAttempts), ExecutorSize: l.executorSize(),
		Record: config.Record(), ManifestSha256: l.manifestHash,
	}
}

func (l *Link) executorSize() *api.Resources {
	executor := l.config.Executor
	return &api.Resources{Cores: int64(executor.Cores), MemoryBytes: executor.MemoryBytes, Named: backend.ConvertResources[int64](executor.Resources)}
}

// Template describes a container that runs the program, with the driver's arguments.
func (l *Link) Template(size *api.Resources, env map[string]string) *api.ContainerTemplate {
	argv := append([]string{"./" + l.files[0].Name}, l.config.Args...)
	return &api.ContainerTemplate{Size: size, Launch: &api.LaunchSpec{Argv: argv, Env: env, Files: l.files}}
}

// ExecutorTemplate describes the executors of an endpoint that is listening.
func (l *Link) ExecutorTemplate(endpoint *backend.Endpoint, contact backend.Contact) *api.ContainerTemplate {
	template := l.Template(l.executorSize(), endpoint.ExecutorEnv(""))
	template.Launch.SubGroups = l.config.Executor.SubGroups
	template.Launch.ServiceData = map[string][]byte{api.ShuffleService: []byte(contact.Secret)}
	return template
}

// Watch follows a client-mode application until it or ctx has ended, then closes the channel.
// The endpoint hears why it waits, and the driver fails if it ends first.
func (l *Link) Watch(ctx context.Context, id string, driver cm.Driver, endpoint *backend.Endpoint) <-chan struct{} {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for app, err := range l.Client.Watch(ctx, id) {
			switch {
			case err != nil:
				driver.Fail(fmt.Errorf("following %s: %w", id, err))
			case app.State == api.ApplicationState_APPLICATION_STATE_KILLED:
				driver.Fail(fmt.Errorf("%w: %s", cm.ErrKilled, app.Diagnostics))
			case app.FinalStatus != api.FinalStatus_FINAL_STATUS_UNDEFINED:
				driver.Fail(fmt.Errorf("%s has ended: %s", id, app.Diagnostics))
			default:
				endpoint.SetWaiting(app.WaitingReason)
				continue
			}
			return
		}
	}()
	return ended
}

// FinishRequest words an outcome, and stores its event log if it can.
func (l *Link) FinishRequest(ctx context.Context, driver cm.Driver, outcome cm.Outcome) *api.FinishRequest {
	request := &api.FinishRequest{
		Status: api.FinalStatus_FINAL_STATUS_SUCCEEDED, ExitCode: int32(outcome.ExitCode), Diagnostics: api.ClipDiagnostics(outcome.Diagnostics),
	}
	if outcome.Killed {
		request.Status = api.FinalStatus_FINAL_STATUS_KILLED
	} else if outcome.ExitCode != 0 {
		request.Status = api.FinalStatus_FINAL_STATUS_FAILED
	}
	if outcome.EventLog != "" {
		artifact, err := l.Upload(ctx, outcome.EventLog)
		for errors.Is(err, client.ErrUnavailable) { // The end cannot be recorded during an outage either.
			artifact, err = l.Upload(ctx, outcome.EventLog)
		}
		if err != nil {
			driver.Logger().Warn("the event log was not stored", "error", err)
		} else {
			request.EventLogSha256 = artifact.Hash
		}
	}
	return request
}
