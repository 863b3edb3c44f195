package graph

import (
	"fmt"
	"strings"
	"sync"

	"github.com/bobbin-cluster/bobbin/appmaster/internal/codec"
)

// functions maps a registered name to its func(*Builder) any.
var functions sync.Map

func register(name string, build func(*Builder) any) {
	if _, taken := functions.LoadOrStore(name, build); taken {
		panic(fmt.Sprintf("%q is defined twice: define it once, in a package-level variable", name))
	}
}

// call is one evaluation of a registered function, recorded so that it can be repeated.
type call struct {
	Name     string
	Instance Instance
	// Environment is as it was at the first evaluation. Parallelism changes as executors come and go.
	Environment Environment
	Args        []byte
	Facts       [][]byte
	Fingerprint uint64
	// Key identifies the call of a shared function.
	Key uint64
}

// clone lets a decoded call outlive the recipe that its text points into.
func (c call) clone() call {
	env := &c.Environment
	for _, text := range []*string{&c.Name, &env.ApplicationID, &env.WorkDir, &env.Node} {
		*text = strings.Clone(*text)
	}
	return c
}

// buildWith decodes the arguments even on the driver, so that every process sees the same.
func buildWith[A, V any](b *Builder, build func(*Builder, A) V) (none V) {
	args, err := codec.Unmarshal[A](b.call.Args)
	if err != nil {
		b.Fail(fmt.Errorf("its arguments: %w", err))
		return none
	}
	return build(b, args)
}

func replay[V any](s *session, c *call) (none V, err error) {
	build, ok := functions.Load(c.Name)
	if !ok {
		return none, fmt.Errorf("%q is not defined on the executor: define it in a package-level variable", c.Name)
	}
	b := &Builder{session: s, call: c, replaying: true}
	built, ok := build.(func(*Builder) any)(b).(V)
	if err := b.seal(); err != nil {
		return none, err
	}
	if !ok {
		return none, fmt.Errorf("%q is defined with another type", c.Name)
	}
	return built, nil
}
