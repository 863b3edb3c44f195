//go:build compat

package compat_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func TestFlinkApplication(t *testing.T) {
	c := start(t, testcluster.Options{}, "flink", "yarn")
	// Flink brings no Hadoop of its own, so each node must have the client's jars.
	hadoop := must(filepath.Glob(c.tools.Path("yarn/hadoop-client-[ar]*.jar")))(t)
	conf := filepath.Dir(c.WriteFile("flink/config.yaml", `
jobmanager.memory.process.size: 1024m
taskmanager.memory.process.size: 1024m
env.java.opts.all: --add-opens=java.base/java.lang=ALL-UNNAMED --add-opens=java.base/java.util=ALL-UNNAMED
flink.yarn.application.classpath: $HADOOP_CONF_DIR,`+strings.Join(hadoop, ",")+"\n"))
	c.WriteFile("flink/log4j.properties", `
rootLogger = INFO, file
appender.file.type = File
appender.file.name = file
appender.file.fileName = ${sys:log.file:-client.log}
`)
	lib, prefix := c.tools.Path("flink/lib"), filepath.Join(c.Dir, "sum")
	job := c.spawn("env", "FLINK_CONF_DIR="+conf, "FLINK_LIB_DIR="+lib, "java", "-Dlog4j.configurationFile="+conf+"/log4j.properties", "-Dlog.file=/dev/stderr",
		"-cp", lib+"/*:"+c.conf+":"+strings.Join(hadoop, ":"), "org.apache.flink.client.cli.CliFrontend",
		"run", "-t", "yarn-application", must(c.tools.Jar(t.Context(), "FlinkJob", "flink/lib"))(t), prefix)
	c.succeed(job)

	app := must(c.admin.Wait(t.Context(), applicationOf(job)))(t)
	if app.GetFinalStatus() != api.FinalStatus_FINAL_STATUS_SUCCEEDED {
		t.Fatalf("%v\n%s", app, c.postMortem(job))
	}
	for key, want := range []string{"124500", "124750", "125000", "125250"} {
		if got, err := os.ReadFile(prefix + strconv.Itoa(key)); string(got) != want {
			t.Errorf("the sum of %d is %q, want %s: %v", key, got, want, err)
		}
	}
	// The client found the master's port, and Flink's own log files reach bobbin logs.
	contains(t, job.Stderr(), ":"+strconv.Itoa(int(app.LastAttempt().GetRpcPort()))+" of application")
	contains(t, c.output(job), "Starting YarnApplicationClusterEntryPoint", "Starting YARN TaskExecutor runner")
}
