package hadoopconf

import (
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func TestSiteKeepsAManagerThatIsDown(t *testing.T) {
	files := Site(Reachable([]*api.Manager{
		{Address: "down:7710", Unreachable: "connection refused"},
		{Address: "closed:7710", Http: "https://closed:7711"},
		{Address: "up:7710", Http: "https://up:7711", Hadoop: "up:8032"},
	}), Property{"fs.defaultFS", "hdfs://a/<&>"})
	properties, errYarn := Read(strings.NewReader(files["yarn-site.xml"]))
	core, errCore := Read(strings.NewReader(files["core-site.xml"]))
	if errYarn != nil || errCore != nil {
		t.Fatal(errYarn, errCore)
	}
	for _, want := range []Property{
		{"yarn.resourcemanager.ha.rm-ids", "rm1,rm2"}, {"yarn.http.policy", "HTTPS_ONLY"},
		{"yarn.resourcemanager.address.rm1", "down:8032"}, {"yarn.resourcemanager.webapp.https.address.rm1", "down:7711"},
		{"yarn.resourcemanager.scheduler.address.rm2", "up:8032"}, {"fs.defaultFS", "hdfs://a/<&>"}, {"hadoop.rpc.protection", "privacy"},
	} {
		if !slices.Contains(slices.Concat(properties, core), want) {
			t.Errorf("%v is missing from %v", want, files)
		}
	}
}
