package graph

import (
	"fmt"
	"maps"
	"sync"

	"github.com/bobbin-cluster/bobbin/appmaster/internal/codec"
)

// recipe is everything that a graph was built from.
type recipe struct {
	Job    call
	Shared []call
}

// recipesRemembered lets a loop run other jobs between its rounds, or beside them.
const recipesRemembered = 16

// Rebuilder makes plans on an executor. It keeps what the shared functions of the latest
// recipes built, for the next. The zero value is ready, and safe for concurrent use.
type Rebuilder struct {
	mu      sync.Mutex
	recipes int
	shared  map[uint64]remembered
}

type remembered struct {
	*binding
	// lastRecipe numbers the last one that listed it.
	lastRecipe int
}

// Rebuild makes the plan that a recipe describes, and checks it against the driver's.
// Its error is a [*PermanentError].
func (rb *Rebuilder) Rebuild(encoded []byte) (*Plan, error) {
	r, err := codec.Unmarshal[recipe](encoded)
	if err != nil {
		return nil, &PermanentError{fmt.Errorf("reading a job's recipe: %w", err)}
	}
	rb.mu.Lock()
	defer rb.mu.Unlock()
	s := rb.newSession(r.Shared)
	defer s.close()
	plan, err := replay[*Plan](s, &r.Job)
	if err != nil {
		return nil, &PermanentError{err}
	}
	plan.Name, plan.Instance, plan.Recipe = r.Job.Name, r.Job.Instance, encoded
	return plan, nil
}

func (rb *Rebuilder) newSession(calls []call) *session {
	if rb.recipes++; rb.shared == nil {
		rb.shared = map[uint64]remembered{}
	}
	s := newSession(nil)
	for _, c := range calls {
		bound := rb.shared[c.Key].binding
		if bound == nil {
			bound = &binding{call: c.clone()}
		}
		s.bindings[c.Key], rb.shared[c.Key] = bound, remembered{bound, rb.recipes}
	}
	maps.DeleteFunc(rb.shared, func(_ uint64, r remembered) bool { return rb.recipes-r.lastRecipe >= recipesRemembered })
	return s
}
