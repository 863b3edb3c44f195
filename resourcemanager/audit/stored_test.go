package audit

import (
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bobbin-cluster/bobbin/internal/fixture"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

var sample = Entry{Caller: "alice", Role: "user", Action: "kill", Object: "application_1_0001", Detail: "why\nnot", Outcome: "denied", Error: "not hers"}

func openLog(t *testing.T, dir string) *Log {
	l := New(dir, "m1", slog.New(slog.DiscardHandler), prometheus.NewRegistry())
	t.Cleanup(l.Close)
	return l
}

func TestVersion1OfTheAuditLogOpensWhole(t *testing.T) {
	dir := fixture.Open(t, "audit-v1", func(dir string) {
		l := openLog(t, dir)
		l.fileBytes = 1 // A file for each.
		l.append(sample)
		l.append(sample)
	})
	entries, err := openLog(t, dir).Read(&api.AuditRequest{Limit: 10})
	if err != nil || len(entries) != 2 || !entries[0].Time.AsTime().Before(entries[1].Time.AsTime()) {
		t.Fatal(entries, err)
	}
	want := sample
	want.Version, want.Manager, want.Time = formatVersion, "m1", entries[0].Time.AsTime()
	if got := NewEntry(entries[0]); got != want || got.Time.Year() < 2000 {
		t.Errorf("got %v, want %v", got, want)
	}
}

func FuzzDamageHidesNoLaterEntry(f *testing.F) {
	f.Add(`{"version":1,"ti`)
	f.Add("null\n{\"version\":2}\n")
	f.Add(strings.Repeat("\x00", 100<<10)) // As a power cut leaves.
	f.Fuzz(func(t *testing.T, damage string) {
		l := openLog(t, t.TempDir())
		if err := os.WriteFile(l.path(0), []byte(damage), 0o600); err != nil {
			t.Fatal(err)
		}
		l.append(sample)
		entries, err := l.Read(&api.AuditRequest{Limit: 1})
		if err != nil && !strings.Contains(err.Error(), "newer Bobbin") || err == nil && (len(entries) != 1 || entries[0].Detail != sample.Detail) {
			t.Error(entries, err)
		}
	})
}
