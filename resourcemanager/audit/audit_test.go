package audit

import (
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func TestTheLogIsBoundedAndSurvivesATornLine(t *testing.T) {
	l := New(t.TempDir(), "m1", slog.New(slog.DiscardHandler), prometheus.NewRegistry())
	defer l.Close()
	l.fileBytes = 1000
	if err := os.WriteFile(l.path(0), []byte(`{"version":1,"ti`), 0o600); err != nil {
		t.Fatal(err)
	}
	objects := func(filter *api.AuditRequest) (found []string) {
		entries, err := l.Read(filter)
		if err != nil {
			t.Fatal(err)
		}
		for _, entry := range entries {
			found = append(found, entry.GetObject())
		}
		return found
	}
	for i := range 100 {
		l.append(Entry{Caller: fmt.Sprint("user", i%2), Action: "kill", Object: fmt.Sprint(i)})
		if got := objects(&api.AuditRequest{Limit: 1}); len(got) != 1 || got[0] != fmt.Sprint(i) {
			t.Fatalf("after %d, the last is %v", i, got)
		}
	}
	if got := strings.Join(objects(&api.AuditRequest{Caller: "user0", Limit: 8}), " "); got != "84 86 88 90 92 94 96 98" {
		t.Error(got)
	}
	if files, _ := os.ReadDir(l.dir); len(files) != keptFiles || len(objects(&api.AuditRequest{Limit: 100})) > 40 {
		t.Errorf("it keeps %v", files)
	}
	if err := os.WriteFile(l.path(0), []byte(`{"version":2}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := l.Read(&api.AuditRequest{Limit: 1}); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Error(err)
	}
}
