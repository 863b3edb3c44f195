package graph

import (
	"encoding/binary"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"weak"
)

// Shared is a registered function that builds a part of a graph, of type V, for several
// jobs to use. They share its map outputs and cached partitions.
type Shared[A, V any] struct {
	name  string
	build func(*Builder, A) V
}

// DefineShared registers a shared function, under the same rules as [Define].
func DefineShared[A, V any](name string, build func(b *Builder, args A) V) *Shared[A, V] {
	register(name, func(b *Builder) any { return buildWith(b, build) })
	return &Shared[A, V]{name, build}
}

// Bind applies the function to arguments. Nothing runs until a job uses the handle.
func (s *Shared[A, V]) Bind(runner Runner, args A) (Handle[V], error) {
	b, err := newDriverBuilder(runner, s.name, args)
	if err != nil {
		return Handle[V]{}, err
	}
	built := buildWith(b, s.build)
	runtime.KeepAlive(args) // its handles keep their bindings findable
	if err := b.seal(); err != nil {
		runner.Release(b.call.Instance)
		return Handle[V]{}, err
	}
	key := lastKey.Add(1)
	b.call.Key = key
	bound := &binding{call: *b.call, uses: b.session.opened, built: built}
	bindings.Store(key, weak.Make(bound))
	runtime.AddCleanup(bound, func(key uint64) { bindings.Delete(key) }, key)
	return Handle[V]{key, bound}, nil
}

// binding is a recorded call of a shared function.
type binding struct {
	call call
	uses []*binding // keeps its lineage alive
	// built is what the call made. Building it again for each job would make a loop quadratic.
	built any
}

// A handle is encoded as its key alone, and a recipe lists each binding once. Otherwise
// a loop whose steps take two earlier handles would double its recipe at every step.
var (
	lastKey  atomic.Uint64
	bindings sync.Map // key to weak.Pointer[binding], for as long as a handle exists
)

// Handle stands for a shared function bound to its arguments. Pass it in the arguments
// of a job or of another shared function, and open it there.
type Handle[V any] struct {
	key   uint64
	bound *binding // nil once decoded
}

// Open returns what the shared function builds. If it cannot, the job fails and Open
// returns the zero V.
func (h Handle[V]) Open(b *Builder) (built V) {
	s := b.session
	bound := s.find(h.key)
	if bound == nil {
		b.Fail(errors.New("it opens a handle that Bind did not return, or that is not among its arguments"))
		return built
	}
	if bound.call.Environment.ApplicationID != b.Environment().ApplicationID {
		b.Fail(errors.New("it opens a handle that another application bound"))
		return built
	}
	if !b.replaying {
		s.opened = append(s.opened, bound)
	}
	if known, ok := bound.built.(V); ok {
		return known
	}
	built, err := replay[V](s, &bound.call)
	if b.Fail(err); err == nil && s.driver == nil {
		bound.built = built
	}
	return built
}

// Release drops the map outputs and cached partitions behind the handle. A job that
// still needs them computes them again.
func (h Handle[V]) Release(runner Runner) {
	if h.bound != nil {
		runner.Release(h.bound.call.Instance)
	}
}

// MarshalBinary lets a handle travel in arguments.
func (h Handle[V]) MarshalBinary() ([]byte, error) { return binary.AppendUvarint(nil, h.key), nil }

// UnmarshalBinary reverses MarshalBinary.
func (h *Handle[V]) UnmarshalBinary(data []byte) error {
	key, _ := binary.Uvarint(data)
	*h = Handle[V]{key: key}
	return nil
}

func (s *session) find(key uint64) *binding {
	if s.bindings[key] == nil && s.driver != nil {
		if pointer, ok := bindings.Load(key); ok {
			if bound := pointer.(weak.Pointer[binding]).Value(); bound != nil {
				s.bindings[key] = bound
			}
		}
	}
	return s.bindings[key]
}

// sharedCalls lists the whole lineage of the handles that were opened, each call once.
func (s *session) sharedCalls() (calls []call) {
	listed := map[*binding]bool{}
	var list func([]*binding)
	list = func(bindings []*binding) {
		for _, bound := range bindings {
			if !listed[bound] {
				listed[bound] = true
				list(bound.uses)
				calls = append(calls, bound.call)
			}
		}
	}
	list(s.opened)
	return calls
}
