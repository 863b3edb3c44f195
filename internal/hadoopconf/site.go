package hadoopconf

import (
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// mark is in each file that we write, and so may write again.
const mark = "Written by bobbin hadoop-config."

// Reachable returns the managers that have a Hadoop port. One that is out of touch cannot say
// whether it has, so it is taken to use the same ports as the others.
func Reachable(managers []*api.Manager) (open []*api.Manager) {
	at := slices.IndexFunc(managers, func(m *api.Manager) bool { return m.GetHadoop() != "" })
	if at < 0 {
		return nil
	}
	_, port, _ := net.SplitHostPort(managers[at].GetHadoop())
	for _, m := range managers {
		if m.GetHadoop() != "" {
			open = append(open, m)
		} else if web, err := url.Parse(managers[at].GetHttp()); err == nil && m.GetUnreachable() != "" {
			host, _, _ := net.SplitHostPort(m.GetAddress())
			web.Host = net.JoinHostPort(host, web.Port())
			open = append(open, &api.Manager{Name: m.GetName(), Unreachable: m.GetUnreachable(), Hadoop: net.JoinHostPort(host, port), Http: web.String()})
		}
	}
	return open
}

// Site returns core-site.xml and yarn-site.xml for the managers that Reachable chose, by name.
func Site(managers []*api.Manager, core ...Property) map[string]string {
	// The form for several managers suits one too, and is the one that rides out an election.
	yarn := []Property{
		{"yarn.resourcemanager.ha.enabled", "true"},
		// Hadoop's own pause between tries is 30 s. These give up after about 15 minutes, as it does.
		{"yarn.client.failover-sleep-base-ms", "100"},
		{"yarn.client.failover-sleep-max-ms", "500"},
		{"yarn.client.failover-max-attempts", "1800"},
		{"yarn.client.nodemanager-connect.retry-interval-ms", "500"},
	}
	web := "yarn.resourcemanager.webapp.address."
	if strings.HasPrefix(managers[0].GetHttp(), "https:") {
		web, yarn = "yarn.resourcemanager.webapp.https.address.", append(yarn, Property{"yarn.http.policy", "HTTPS_ONLY"})
	}
	var ids []string
	for i, m := range managers {
		id := fmt.Sprintf("rm%d", i+1)
		_, webAddress, _ := strings.Cut(m.GetHttp(), "://")
		ids = append(ids, id)
		yarn = append(yarn,
			Property{"yarn.resourcemanager.address." + id, m.GetHadoop()},
			Property{"yarn.resourcemanager.scheduler.address." + id, m.GetHadoop()},
			Property{web + id, webAddress})
	}
	yarn = append(yarn, Property{"yarn.resourcemanager.ha.rm-ids", strings.Join(ids, ",")})
	core = slices.Concat(core, []Property{{"hadoop.rpc.protection", "privacy"}, {"ipc.client.connect.timeout", "5000"}})
	return map[string]string{"core-site.xml": Encode(core), "yarn-site.xml": Encode(yarn)}
}
