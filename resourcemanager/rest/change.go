package rest

import (
	"encoding/json"
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/gateway"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// putState kills. That is done once it is in the log, so YARN's 202 is never needed.
func putState(c *gateway.Call) error {
	id, err := applicationID(c)
	if err != nil {
		return err
	}
	body, err := gateway.Decode[struct{ State, Diagnostics string }](c)
	if err != nil {
		return err
	}
	if body.State != "KILLED" {
		return status.Errorf(codes.InvalidArgument, "the only state that can be set is KILLED, not %q", body.State)
	}
	app, err := api.NewApplicationsClient(c.Cluster.Leader()).KillApplication(c.Context(),
		&api.KillApplicationRequest{ApplicationId: id, Reason: api.ClipDiagnostics(body.Diagnostics)})
	if err != nil {
		return err
	}
	return c.Reply(http.StatusOK, wrap("state", app.State.Text()))
}

func update(c *gateway.Call, change *api.UpdateApplicationRequest, show gateway.Handler) (err error) {
	if change.ApplicationId, err = applicationID(c); err != nil {
		return err
	}
	if _, err := c.Cluster.Update(c.Context(), change); err != nil {
		return err
	}
	return show(c)
}

func putQueue(c *gateway.Call) error {
	body, err := gateway.Decode[struct{ Queue string }](c)
	if err != nil {
		return err
	}
	if body.Queue == "" {
		return status.Error(codes.InvalidArgument, "the body names no queue")
	}
	return update(c, &api.UpdateApplicationRequest{Queue: &body.Queue}, getQueue)
}

func putPriority(c *gateway.Call) error {
	body, err := gateway.Decode[struct{ Priority json.Number }](c)
	if err != nil {
		return err
	}
	var priority int32
	if json.Unmarshal([]byte(body.Priority), &priority) != nil {
		return status.Errorf(codes.InvalidArgument, "the priority must be a whole number, not %q", body.Priority)
	}
	return update(c, &api.UpdateApplicationRequest{Priority: &priority}, getPriority)
}
