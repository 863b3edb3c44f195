package executor

import (
	"errors"
	"fmt"
	"sync"

	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/panics"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/wire"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

// work is what the tasks of one launch share.
type work struct {
	launch    *protocol.Launch
	rebuilder *graph.Rebuilder
	// payloads are a plan's recipe and a stage's description.
	payloads []*payload
}

// payload is decoded by the first task that needs it, as a plan or as a stage.
type payload struct {
	data  []byte
	once  sync.Once
	plan  *plan
	stage *stage
	err   error
}

type plan struct {
	*graph.Plan
	shuffles map[graph.ID]*graph.Shuffle
}

type stage struct {
	wire.Stage
	plan    *plan
	shuffle *graph.Shuffle
}

func (p *payload) decode(f func(data []byte) error) error {
	p.once.Do(func() {
		p.err = panics.Catch(func() error { return f(p.data) })
		p.data = nil
	})
	return p.err
}

func (w *work) stage() (*stage, error) {
	if len(w.payloads) != 2 || w.payloads[0] == nil || w.payloads[1] == nil {
		return nil, errors.New("the executor was not sent the task's plan and stage")
	}
	recipe, described := w.payloads[0], w.payloads[1]
	err := described.decode(func(data []byte) error {
		err := recipe.decode(func(data []byte) (err error) {
			recipe.plan, err = w.rebuild(data)
			return err
		})
		if err == nil {
			described.stage, err = recipe.plan.stage(data)
		}
		return err
	})
	return described.stage, err
}

func (w *work) rebuild(recipe []byte) (*plan, error) {
	rebuilt, err := w.rebuilder.Rebuild(recipe)
	if err != nil {
		return nil, err
	}
	p := &plan{rebuilt, map[graph.ID]*graph.Shuffle{}}
	seen := map[graph.ID]bool{}
	var index func(*graph.Node)
	index = func(node *graph.Node) {
		if seen[node.ID] {
			return
		}
		seen[node.ID] = true
		for _, narrow := range node.Narrow {
			index(narrow.Parent)
		}
		for _, read := range node.Reads {
			p.shuffles[read.Shuffle.ID] = read.Shuffle
			index(read.Shuffle.Parent)
		}
	}
	index(p.Final)
	return p, nil
}

func (p *plan) stage(data []byte) (*stage, error) {
	described, err := wire.Decode[wire.Stage](data)
	if err != nil {
		return nil, err
	}
	shuffle := p.shuffles[described.Shuffle]
	if shuffle == nil && !described.Results {
		return nil, fmt.Errorf("job %s has no shuffle %s on the executor", p.Name, described.Shuffle)
	}
	return &stage{described, p, shuffle}, nil
}
