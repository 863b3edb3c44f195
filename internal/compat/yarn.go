package compat

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoopconf"
)

// YARN is Hadoop's own resource manager and one node manager, each a process, on loopback.
// Like any YARN without Kerberos, it believes whoever calls it.
type YARN struct {
	// ConfDir is for its clients' class path.
	ConfDir string
	// ManagerURL and NodeURL are those of the two web servers.
	ManagerURL, NodeURL string

	daemons []*exec.Cmd
}

// YARNOptions describes a YARN.
type YARNOptions struct {
	Dir            string
	Cores, MiB     int
	JavaOptions    []string
	CapacityConfig string // the text of capacity-scheduler.xml
}

// StartYARN returns once the node has registered. The caller must Stop even one that comes with an error.
func (t Tools) StartYARN(ctx context.Context, options YARNOptions) (*YARN, error) {
	y := &YARN{ConfDir: filepath.Join(options.Dir, "conf")}
	site := []hadoopconf.Property{
		{Name: "yarn.nodemanager.hostname", Value: "127.0.0.1"},
		{Name: "yarn.nodemanager.resource.cpu-vcores", Value: strconv.Itoa(options.Cores)},
		{Name: "yarn.nodemanager.resource.memory-mb", Value: strconv.Itoa(options.MiB)},
		{Name: "yarn.scheduler.maximum-allocation-vcores", Value: strconv.Itoa(options.Cores)},
		{Name: "yarn.scheduler.minimum-allocation-mb", Value: "128"},
		{Name: "yarn.nodemanager.vmem-check-enabled", Value: "false"},
		{Name: "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage", Value: "100"},
		{Name: "yarn.cluster.max-application-priority", Value: "100"},
		{Name: "hadoop.tmp.dir", Value: filepath.Join(options.Dir, "tmp")},
		{Name: "yarn.nodemanager.log-dirs", Value: filepath.Join(options.Dir, "logs")},
	}
	for _, port := range []string{
		"resourcemanager.", "resourcemanager.scheduler.", "resourcemanager.resource-tracker.", "resourcemanager.admin.", "resourcemanager.webapp.",
		"nodemanager.", "nodemanager.localizer.", "nodemanager.webapp.",
	} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return y, err
		}
		listener.Close()
		site = append(site, hadoopconf.Property{Name: "yarn." + port + "address", Value: listener.Addr().String()})
		if url := "http://" + listener.Addr().String(); port == "resourcemanager.webapp." {
			y.ManagerURL = url
		} else {
			y.NodeURL = url
		}
	}
	if err := os.MkdirAll(y.ConfDir, 0o755); err != nil {
		return y, err
	}
	for name, text := range map[string]string{"yarn-site.xml": hadoopconf.Encode(site), "capacity-scheduler.xml": options.CapacityConfig} {
		if err := os.WriteFile(filepath.Join(y.ConfDir, name), []byte(text), 0o644); err != nil {
			return y, err
		}
	}
	if err := y.start(ctx, t, options, "resourcemanager.ResourceManager", `"activeNodes"`); err != nil {
		return y, err
	}
	return y, y.start(ctx, t, options, "nodemanager.NodeManager", `"activeNodes":1`)
}

// start runs a daemon, and waits until the cluster's metrics show the sign of it.
func (y *YARN) start(ctx context.Context, t Tools, options YARNOptions, class, sign string) error {
	log, err := os.Create(filepath.Join(options.Dir, class+".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	daemon := exec.Command("java", slices.Concat(options.JavaOptions, []string{
		"--add-opens=java.base/java.lang=ALL-UNNAMED", "-Djava.io.tmpdir=" + options.Dir, "-cp", y.ConfDir + ":" + t.Path("yarn/*"), "org.apache.hadoop.yarn.server." + class,
	})...)
	daemon.Dir, daemon.Stdout, daemon.Stderr = options.Dir, log, log
	if err := daemon.Start(); err != nil {
		return err
	}
	y.daemons = append(y.daemons, daemon)
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	go func() {
		_ = daemon.Wait() // Its log says why.
		cancel()
	}()
	for !strings.Contains(get(ctx, y.ManagerURL+"/ws/v1/cluster/metrics"), sign) {
		select {
		case <-ctx.Done():
			text, _ := os.ReadFile(log.Name())
			return fmt.Errorf("%s did not start:\n%s", class, text[max(0, len(text)-4000):])
		case <-time.After(200 * time.Millisecond):
		}
	}
	return nil
}

func get(ctx context.Context, url string) string {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

// Pids are those of the resource manager and the node manager.
func (y *YARN) Pids() (pids []int) {
	for _, daemon := range y.daemons {
		pids = append(pids, daemon.Process.Pid)
	}
	return pids
}

// Stop ends the daemons. The node manager goes first, and takes its containers with it.
func (y *YARN) Stop() {
	for _, daemon := range slices.Backward(y.daemons) {
		_ = daemon.Process.Signal(syscall.SIGTERM) // It may have ended.
		for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline) && daemon.Process.Signal(syscall.Signal(0)) == nil; {
			time.Sleep(50 * time.Millisecond)
		}
		_ = daemon.Process.Kill()
	}
}
