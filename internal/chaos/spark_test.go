//go:build chaos && linux

package chaos

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/bobbin-cluster/bobbin/internal/compat"
)

// javaEnv gives a JVM its machine's address, and a hosts file in place of DNS.
func (c *cluster) javaEnv(address string) []string {
	return []string{
		"SPARK_LOCAL_IP=" + address, "SPARK_LOCAL_HOSTNAME=" + address,
		"JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Duser.home=" + c.dir + " -Djdk.net.hosts.file=" + c.dir + "/hosts",
	}
}

// sparkJobs returns what makes jobs for the real spark-submit.
func (c *cluster) sparkJobs() func(*rand.Rand) job {
	tools, err := compat.Find("spark")
	c.must(err)
	jar, err := tools.Jar(c.t.Context(), "SparkJobs", "spark/jars")
	c.must(err)
	hostname, err := os.Hostname()
	c.must(err)
	c.must(os.WriteFile(c.dir+"/hosts", []byte("127.0.0.1 localhost "+hostname+"\n"), 0o644))
	conf := filepath.Join(c.dir, "hadoop")
	c.must(run(c.bobbin(c.t.Context(), "hadoop-config", conf, "--spark-home", tools.Path("spark"))))

	return func(random *rand.Rand) job {
		mode := pick(random, []string{"client", "cluster", "cluster"})
		command := func(ctx context.Context, name, out string) *exec.Cmd {
			command := c.command(ctx, "sh", "-c", `. "$0/env.sh" && exec "$@"`, conf, tools.Path("spark/bin/spark-submit"),
				"--master", "yarn", "--deploy-mode", mode, "--name", name, "--num-executors", "2",
				"--conf", "spark.ui.enabled=false", "--conf", "spark.network.timeout=60s", "--conf", "spark.yarn.maxAppAttempts=10",
				"--conf", "spark.task.maxFailures=10", "--conf", "spark.executor.maxNumFailures=20",
				"--class", "SparkJobs", jar, fmt.Sprint("deal=", numbers, ",", out))
			command.Env = append(append(c.javaEnv(subnet+"1"), "SPARK_HOME="+tools.Path("spark")), c.env...)
			return command
		}
		// A client-mode Spark does not wait to hear that its master has recorded the end.
		return job{kind: "Spark job", how: mode + " mode", command: command, check: checkSparkDealt, unconfirmed: mode == "client"}
	}
}

func checkSparkDealt(out string, succeeded bool) error {
	if _, err := os.Stat(out); errors.Is(err, fs.ErrNotExist) && !succeeded {
		return nil
	}
	return checkNumbers(out)
}
