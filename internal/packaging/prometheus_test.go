//go:build packaged

package packaging

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

type prometheus struct{ *host }

// startPrometheus runs it on the host's own loopback, on the installed files but at a quicker pace.
func startPrometheus(h *host) prometheus {
	server := h.spawn(`sed -i 's/15s/2s/' /etc/prometheus/bobbin/prometheus.yml
		exec setpriv --reuid prometheus --regid prometheus --clear-groups \
			prometheus --config.file=/etc/prometheus/bobbin/prometheus.yml --storage.tsdb.path=/tmp/tsdb --web.listen-address=127.0.0.1:9090`)
	h.t.Cleanup(func() {
		if h.t.Failed() {
			h.t.Log(tail(server), h.try(`promtool query instant http://127.0.0.1:9090 up`))
		}
	})
	return prometheus{h}
}

// query returns the series that have a number.
func (p prometheus) query(expression string) []string {
	result := p.try("promtool query instant http://127.0.0.1:9090 '" + expression + "'")
	return slices.DeleteFunc(slices.Collect(strings.Lines(result.Stdout)), func(line string) bool {
		return !strings.Contains(line, "=>") || strings.Contains(line, "=> NaN")
	})
}

func (p prometheus) await(expression string) {
	p.t.Helper()
	testcluster.Eventually(p.t, expression, func() bool { return len(p.query(expression)) > 0 })
}

func (p prometheus) checkDashboard() {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(p.t, json.Unmarshal([]byte(p.run("cat /etc/prometheus/bobbin/dashboard.json")), &dashboard))
	queries := 0
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			p.await(strings.NewReplacer("$job", "bobbin", "$__rate_interval", "1m").Replace(target.Expr))
			queries++
		}
	}
	if p.t.Logf("%d queries of the dashboard return data", queries); queries == 0 {
		p.t.Error("the dashboard has no query")
	}
}
