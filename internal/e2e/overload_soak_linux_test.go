//go:build soak

package e2e

import (
	"context"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func TestOverloadAtTheDefaultNumberOfApplications(t *testing.T) {
	c := startCapped(t)
	c.fillWithApplications(10_000)
	c.stillServes()
}

// A machine that cannot make 2,000 calls a second never reaches this limit.
func TestOverloadByOneUsersRate(t *testing.T) {
	c := startCapped(t)
	flood, stop := context.WithCancelCause(c.ctx)
	together(256, func() {
		for flood.Err() == nil {
			if _, err := c.user.List(flood, nil); err != nil {
				stop(err)
			}
		}
	})
	c.refused(context.Cause(flood), codes.ResourceExhausted, "more than 2000 calls a second")
	c.stillServes()
}

func TestOverloadByOneUsersOpenCalls(t *testing.T) {
	c := startCapped(t)
	request := &api.ApplicationRequest{ApplicationId: c.master().Registered().ApplicationId}
	var applications api.ApplicationsClient
	var err error
	for open := 0; err == nil; open++ {
		if open%4000 == 0 { // A connection carries no more than 4,096.
			applications = api.NewApplicationsClient(c.dialManager(c.token))
		}
		watch, failure := applications.WatchApplication(c.ctx, request)
		c.check(failure)
		_, err = watch.Recv()
	}
	c.refused(err, codes.ResourceExhausted, "has 16384 calls open")
	c.stillServes()
}
