package hadoop_test

import (
	"fmt"

	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/yarnpb"
	"github.com/bobbin-cluster/bobbin/nodemanager/hadoop"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func ExampleLauncher_Translate() {
	launch := &yarnpb.Launch{Context: &yarnpb.LaunchContext{
		Environment: []*yarnpb.Pair{{Key: new("CLASSPATH"), Value: new("{{PWD}}<CPS>{{LIB}}")}, {Key: new("LIB"), Value: new("/opt/lib")}},
		Command:     []string{"{{JAVA_HOME}}/bin/java", "Main", "1><LOG_DIR>/stdout", "2><LOG_DIR>/stderr"},
	}}
	spec, _ := hadoop.NewLauncher(&api.NodeInfo{}, nil).Translate(&api.TokenClaims{}, launch.Spec())
	script := spec.GetFiles()[len(spec.GetFiles())-1]
	fmt.Print(string(script.GetContent()))
	// Output:
	// set -e
	// mkdir -p tmp .hadoop/local .hadoop/logs
	// ln -s /dev/stdout /dev/stderr .hadoop/logs
	// export LIB="/opt/lib"
	// export CLASSPATH="$PWD:$LIB"
	// exec >"${LOG_DIRS}/stdout" 2>"${LOG_DIRS}/stderr"
	// exec bash -c "$JAVA_HOME/bin/java Main"
}
