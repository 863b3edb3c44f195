package capacity

import (
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/resourcemanager/scheduler"
)

func FuzzConvertGivesAValidQueueFile(f *testing.F) {
	property := func(name, value string) string {
		return "<property><name>yarn.scheduler.capacity.root." + name + "</name><value>" + value + "</value></property>"
	}
	f.Add("<configuration>" + property("queues", "a,b") + property("a.capacity", "60") + property("b.capacity", "40") +
		property("a.maximum-capacity", "80") + property("b.acl_submit_applications", "ann staff") + "</configuration>")
	f.Fuzz(func(t *testing.T, xml string) {
		if text, _, err := Convert(strings.NewReader(xml)); err == nil {
			if _, err := scheduler.ParseConfig(text); err != nil {
				t.Errorf("%v in\n%s", err, text)
			}
		}
	})
}
