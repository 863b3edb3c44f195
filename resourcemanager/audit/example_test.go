package audit_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/audit"
)

func Example() {
	dir, _ := os.MkdirTemp("", "audit")
	defer os.RemoveAll(dir)
	log := audit.New(dir, "m1", slog.Default(), prometheus.NewRegistry())
	defer log.Close()

	ctx := auth.NewContext(context.Background(), auth.Principal{Role: auth.RoleUser, Name: "alice"})
	kill := func(context.Context, *api.KillApplicationRequest) (*api.Application, error) { return nil, nil }
	_, _ = audit.Call(ctx, log, kill, &api.KillApplicationRequest{ApplicationId: "application_1_0001"})

	entries, _ := log.Read(&api.AuditRequest{Limit: 10})
	fmt.Println(entries[0].Caller, entries[0].Action, entries[0].Object, entries[0].Outcome)
	// Output: alice kill application_1_0001 done
}
