package describe

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// Manager is a resource manager in JSON.
type Manager struct {
	Name string `json:"name"`
	// Role is leader, follower, or learner for one that has no vote yet.
	Role             string `json:"role"`
	RPC              string `json:"rpc"`
	HTTP             string `json:"http"`
	Reachable        bool   `json:"reachable"`
	Problem          string `json:"problem"`
	AppliedIndex     uint64 `json:"appliedIndex"`
	Artifacts        int64  `json:"artifacts"`
	MissingArtifacts int64  `json:"missingArtifacts"`
}

// NewManager converts a manager.
func NewManager(m *api.Manager) Manager {
	view := Manager{
		Name: m.GetName(), Role: "learner", RPC: m.GetAddress(), HTTP: m.GetHttp(), Reachable: m.GetUnreachable() == "",
		Problem: m.GetUnreachable(), AppliedIndex: m.GetAppliedIndex(), Artifacts: m.GetArtifacts(), MissingArtifacts: m.GetMissingArtifacts(),
	}
	if m.GetLeader() {
		view.Role = "leader"
	} else if m.GetVoter() {
		view.Role = "follower"
	}
	return view
}

// ManagerRows lists managers, and says how many more the cluster can lose.
func ManagerRows(t *cli.Table, managers []*api.Manager) {
	t.Row("NAME", "ROLE", "RPC", "HTTP", "INDEX", "ARTIFACTS", "STATE")
	voters, up := 0, 0
	for _, m := range Each(managers, NewManager) {
		if m.Reachable {
			t.Row(m.Name, m.Role, m.RPC, m.HTTP, m.AppliedIndex, fmt.Sprintf("%d/%d", m.Artifacts-m.MissingArtifacts, m.Artifacts), "up")
		} else {
			t.Row(m.Name, m.Role, m.RPC, "-", "-", "-", "down: "+m.Problem)
		}
		if m.Role != "learner" {
			voters++
			if m.Reachable {
				up++
			}
		}
	}
	t.Row()
	t.Row(fmt.Sprintf("Voters up: %d of %d. The cluster can lose %d more.", up, voters, max(0, up-voters/2-1)))
}

// User is a user in JSON.
type User struct {
	Name    string     `json:"name"`
	Role    string     `json:"role"`
	Groups  []string   `json:"groups"`
	Added   time.Time  `json:"added"`
	Revoked *time.Time `json:"revoked"`
}

// NewUser converts a user.
func NewUser(u *api.User) User {
	view := User{Name: u.GetName(), Role: u.Role(), Groups: append([]string{}, u.GetGroups()...), Added: u.GetAdded().AsTime()}
	if u.GetRevoked() != nil {
		view.Revoked = new(u.GetRevoked().AsTime())
	}
	return view
}

// UserRows lists users.
func UserRows(t *cli.Table, users []*api.User) {
	t.Row("NAME", "ROLE", "GROUPS", "ADDED", "STATE")
	for _, u := range Each(users, NewUser) {
		state := "active"
		if u.Revoked != nil {
			state = "revoked " + u.Revoked.Format(time.DateOnly)
		}
		t.Row(u.Name, u.Role, cmp.Or(strings.Join(u.Groups, ","), "-"), u.Added.Format(time.DateOnly), state)
	}
}
