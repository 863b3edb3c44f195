package container

import (
	"bytes"
	"encoding/json"
	"os"

	"github.com/bobbin-cluster/bobbin/internal/cgroup"
	"github.com/bobbin-cluster/bobbin/internal/ondisk"
	"github.com/bobbin-cluster/bobbin/internal/proc"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/supervisor"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

const journalVersion = 1

// journal is one container's history. On disk it is a file of JSON lines, each of which sets a
// few fields; the container's supervisor appends to it too.
type journal struct {
	Version    uint64    `json:"version,omitempty"`
	Admission  *admitted `json:"admission,omitempty"`
	Files      []string  `json:"files,omitempty"` // the cache entries in use
	Supervisor *proc.ID  `json:"supervisor,omitempty"`
	supervisor.Report
	Stop *api.Exit `json:"stop,omitempty"`
	Exit *api.Exit `json:"exit,omitempty"`
}

// admitted is what a container was given, written before any of it is made.
type admitted struct {
	Boot    string              `json:"boot"`
	Claims  *api.TokenClaims    `json:"claims"`
	Spec    *api.LaunchSpec     `json:"spec"`
	Dir     string              `json:"dir"`
	Group   cgroup.Group        `json:"group"`
	Devices map[string][]string `json:"devices,omitempty"`
}

func readJournal(path string) (*journal, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	j := new(journal)
	for line := range bytes.SplitSeq(content, []byte("\n")) {
		_ = json.Unmarshal(line, j) // A line that was cut short changes nothing.
	}
	return j, ondisk.Check(path, j.Version, journalVersion)
}
