package hadoop_test

import (
	"fmt"

	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/yarnpb"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/hadoop"
)

func ExampleSpec() {
	spec, _ := hadoop.Spec(&yarnpb.Submission{
		Master:         &yarnpb.LaunchContext{Command: []string{"{{JAVA_HOME}}/bin/java", "Master"}},
		MasterRequests: []*yarnpb.ResourceRequest{{Size: &yarnpb.Resource{MemoryMib: new(int64(896))}, Label: new("steady")}},
	}, []*api.Manager{{Hadoop: "rm1:8032", Http: "https://rm1:7711"}})
	fmt.Println(spec.GetMaster().GetSize().Text(), spec.GetLabels(), spec.GetMasterLabels())
	// Output: 1 core, 896 MiB [hadoop] [steady]
}
