package clustermanager

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Registry finds the manager for a master URL. The zero value is empty and ready.
type Registry struct {
	mu       sync.Mutex
	managers map[string]Manager
}

// Default is the registry that a driver uses unless it is given another.
var Default = new(Registry)

// Register adds a manager to [Default]. Call it from an init function.
func Register(name string, manager Manager) { Default.Register(name, manager) }

// Register adds a manager. It panics if the name is taken.
func (r *Registry) Register(name string, manager Manager) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, taken := r.managers[name]; taken {
		panic("clustermanager: two managers are named " + name)
	}
	if r.managers == nil {
		r.managers = map[string]Manager{}
	}
	r.managers[name] = manager
}

// Find returns the one manager that claims the URL, and its name. If there is not
// exactly one, that is a wrong call.
func (r *Registry) Find(url string) (string, Manager, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	failure := &claimError{URL: url}
	for _, name := range slices.Sorted(maps.Keys(r.managers)) {
		failure.Forms = append(failure.Forms, r.managers[name].Forms()...)
		if r.managers[name].CanCreate(url) {
			failure.Claimants = append(failure.Claimants, name)
		}
	}
	if len(failure.Claimants) != 1 {
		return "", nil, Usagef("%w", failure)
	}
	return failure.Claimants[0], r.managers[failure.Claimants[0]], nil
}

// claimError reports a master URL that no manager claims, or that several do.
type claimError struct {
	URL       string
	Claimants []string
	// Forms lists the URLs that the registry does know.
	Forms []string
}

func (e *claimError) Error() string {
	problem := fmt.Sprintf("no cluster manager claims the master URL %q", e.URL)
	if len(e.Claimants) > 0 {
		problem = fmt.Sprintf("the master URL %q is claimed by more than one cluster manager (%s)",
			e.URL, strings.Join(e.Claimants, " and "))
	} else if addresses, ok := strings.CutPrefix(e.URL, "spark://"); ok {
		problem += fmt.Sprintf(" (what Spark calls spark:// is %q here)", "standalone://"+addresses)
	}
	return problem + "; the forms are " + strings.Join(e.Forms, " | ")
}
