//go:build chaos && linux

package chaos

import (
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

type verb string

const submit, kill, look verb = "submit", "kill", "status"

// standing is what a call reveals of an application.
type standing string

const absent, alive, killed, unknown standing = "absent", "alive", "killed", "unknown"

// oneApplication is the specification: it appears with its submit, and a kill ends it for good.
// A call whose answer was lost may take effect at any later time.
var oneApplication = porcupine.Model{
	Init: func() any { return absent },
	Step: func(state, input, output any) (bool, any) {
		switch {
		case input == submit && state == absent:
			state = alive
		case input == kill && state == alive:
			state = killed
		}
		return output == unknown || output == state, state
	},
}

// history records the calls of several clients, which all act on the newest few applications.
type history struct {
	began time.Time
	mu    sync.Mutex
	ids   []string
	calls map[string][]porcupine.Operation
}

// idler is an application whose master never registers, and has a child that ignores TERM.
var idler = &api.ApplicationSpec{Name: "idler", MaxAttempts: 100, Master: &api.ContainerTemplate{
	Size: api.NewResources(1, 64<<20), Launch: &api.LaunchSpec{Argv: []string{"sh", "-c", `(trap "" TERM; exec setsid sleep 9998) & exec sleep 9997`}},
}}

func (h *history) call(ctx context.Context, c *client.Client, v verb, id string) standing {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	op := porcupine.Operation{Input: v, Call: int64(time.Since(h.began))}
	var app *api.Application
	var err error
	switch v {
	case submit:
		_, err = api.NewApplicationsClient(c.Leader()).Submit(ctx, &api.SubmitRequest{ApplicationId: id, Spec: idler})
	case kill:
		app, err = c.Kill(ctx, id)
	case look:
		app, err = c.Status(ctx, id)
	}
	op.Return = int64(time.Since(h.began))
	result := alive
	switch {
	case status.Code(err) == codes.NotFound && v != submit:
		result = absent
	case err != nil && v == look:
		return unknown
	case err != nil:
		result, op.Return = unknown, math.MaxInt64
	case app.GetState() == api.ApplicationState_APPLICATION_STATE_KILLED:
		result = killed
	case app.GetState().Ended():
		result = standing(app.GetState().Text() + ": " + app.Diagnostics)
	}
	op.Output = result
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls[id] = append(h.calls[id], op)
	return result
}

// submitAndKill takes one application at a time through its life.
func (h *history) submitAndKill(ctx context.Context, c *client.Client, random *rand.Rand) {
	for ; ctx.Err() == nil; sleep(ctx, 500*time.Millisecond) {
		reserved, err := api.NewApplicationsClient(c.Leader()).ReserveApplication(ctx, &api.ReserveApplicationRequest{})
		if err != nil {
			continue
		}
		id := reserved.ApplicationId
		h.mu.Lock()
		h.ids = append(h.ids, id)
		h.mu.Unlock()
		h.call(ctx, c, submit, id)
		sleep(ctx, time.Duration(random.IntN(4000))*time.Millisecond)
		for h.call(ctx, c, kill, id) == unknown && ctx.Err() == nil {
			sleep(ctx, time.Second)
		}
	}
}

// watch asks after recent applications. It stays with a deposed leader for as long as that answers.
func (h *history) watch(ctx context.Context, c *client.Client, random *rand.Rand) {
	for ; ctx.Err() == nil; sleep(ctx, 200*time.Millisecond) {
		h.mu.Lock()
		recent := h.ids[max(0, len(h.ids)-3):]
		h.mu.Unlock()
		if len(recent) > 0 {
			h.call(ctx, c, look, pick(random, recent))
		}
	}
}

// check ends with a kill of every application, which shows any that was lost or revived.
func (h *history) check(c *cluster) {
	for _, id := range h.ids {
		if h.call(context.Background(), c.admin, look, id) == unknown || h.call(context.Background(), c.admin, kill, id) == unknown {
			c.t.Errorf("the mended cluster does not answer for %s", id)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(h.calls)) {
		if !porcupine.CheckOperations(oneApplication, h.calls[id]) {
			c.t.Errorf("the calls on %s are not linearizable: %+v", id, h.calls[id])
		}
		c.counts["calls checked for linearizability"] += len(h.calls[id])
	}
}
