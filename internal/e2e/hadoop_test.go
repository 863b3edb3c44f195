package e2e_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/hadoopipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/yarnpb"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

func pair(key, value string) *yarnpb.Pair { return &yarnpb.Pair{Key: &key, Value: &value} }

func TestHadoopLaunchContract(t *testing.T) {
	t.Parallel()
	options := testcluster.Options{Nodes: 1}
	if os.Geteuid() == 0 { // The contract must hold for an account that is not the daemon's.
		options.NodeArgs = []string{"--map-user", "admin=65534:65534"}
	}
	c := testcluster.Start(t, options)
	user := newYarnUser(t, c.Shell)
	script := c.WriteFile("tell.sh", `printf '[%s]' "$@" "$EARLY" "$CONTAINER_ID"; echo
grep -ao YARN_AM_RM_TOKEN "$HADOOP_TOKEN_FILE_LOCATION"; grep -o privacy "$HADOOP_CONF_DIR/core-site.xml"; echo "${BOBBIN_TOKEN:-no bearer}"`)
	id := user.submit(&yarnpb.Submission{MaxAttempts: new(int32(1)), Master: &yarnpb.LaunchContext{
		Resources: []*yarnpb.LaunchContext_NamedResource{{Name: new("bin/tell"), Resource: &yarnpb.LocalResource{
			Url: &yarnpb.LocalResource_URL{Scheme: new("file"), Path: &script},
		}}},
		Environment: []*yarnpb.Pair{pair("EARLY", "{{LATE}}<CPS>$USER"), pair("LATE", "late"), pair("CONTAINER_ID", "forged")},
		Command:     []string{"sh bin/tell", `'a\$b'`, "'{{LATE}}'", "1><LOG_DIR>/stdout;", "echo own file ><LOG_DIR>/job.log;", "echo last words 1><LOG_DIR>/stderr; exit 7"},
	}})
	testcluster.Eventually(t, "the end", func() bool { return user.report(id).GetState() == yarnpb.ApplicationState_FAILED })
	wantText(t, user.report(id).GetDiagnostics(), "last words", "7")
	logs := c.Run("logs", id.Native().String())
	wantText(t, logs.Stdout+logs.Stderr, "[a$b][late][late:admin][container_e", "YARN_AM_RM_TOKEN\nprivacy\nno bearer\n", "own file")
}

func TestHadoopFetchesWithTheSubmittersKeys(t *testing.T) {
	t.Parallel()
	changed := time.Unix(1_700_000_000, 0)
	bucket := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("ETag", `"1"`); r.URL.Path == "/bucket/job.sh" && strings.Contains(r.Header.Get("Authorization"), "Credential=submitter/") {
			http.ServeContent(w, r, "", changed, strings.NewReader("exit 42"))
		} else {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer bucket.Close()
	c := testcluster.Start(t, testcluster.Options{Nodes: 1})
	user := newYarnUser(t, c.Shell)
	for key, want := range map[string]string{"submitter": "42", "": "cannot fetch"} {
		id := user.submit(&yarnpb.Submission{MaxAttempts: new(int32(1)), Master: &yarnpb.LaunchContext{
			Resources: []*yarnpb.LaunchContext_NamedResource{{Name: new("job"), Resource: &yarnpb.LocalResource{
				Url: &yarnpb.LocalResource_URL{Scheme: new("s3a"), Host: new("bucket"), Port: new(int32(-1)), Path: new("/job.sh")}, Modified: new(changed.UnixMilli()),
			}}},
			Environment: []*yarnpb.Pair{
				pair("AWS_ENDPOINT_URL", bucket.URL), pair("AWS_REGION", "here"), pair("AWS_ACCESS_KEY_ID", key), pair("AWS_SECRET_ACCESS_KEY", key),
			},
			Command: []string{"sh job"},
		}})
		testcluster.Eventually(t, "the end", func() bool { return user.report(id).GetState() == yarnpb.ApplicationState_FAILED })
		wantText(t, user.report(id).GetDiagnostics(), want)
	}
}

func TestHadoopMasterAcrossFailover(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Managers: 3, Nodes: 1})
	user := newYarnUser(t, c.Shell)
	m := user.newMaster("")
	granted := m.obtain(3)
	done, kept, ending := granted[0], granted[1], granted[2]
	m.start(done, "exit 3")
	m.start(kept, "exec sleep 600")
	m.start(ending, "until [ -e "+filepath.Join(c.Dir, "end")+" ]; do sleep 0.02; done; exit 4")
	m.until(new(yarnpb.AllocateRequest), "an exit", func() bool { return len(m.exits(done)) > 0 })

	// The reply that brings a fourth grant is lost with the leader, and an exit falls in the gap.
	request, lost := askFor(1), new(yarnpb.AllocateReply)
	testcluster.Eventually(t, "a grant", func() bool {
		if lost, request = m.peek(request), new(yarnpb.AllocateRequest); len(lost.GetGranted()) == 0 {
			m.hear(lost)
		}
		return len(lost.GetGranted()) > 0
	})
	if again := m.peek(askFor(1)); !proto.Equal(again, lost) {
		t.Errorf("a repeated call got %v, not %v", again, lost)
	}
	c.WriteFile("end", "")
	c.Kill(c.Leader(), "node1")
	c.Restart("node1")

	m.wantThrown("ApplicationMasterNotRegisteredException", "allocate", &yarnpb.AllocateRequest{ReplyId: new(m.replyID)})
	m.register()
	m.obtain(1)
	m.until(new(yarnpb.AllocateRequest), "the lost grant's room to be freed", func() bool {
		return len(m.exits(ending)) > 0 && user.report(m.id).GetUsage().GetContainers() == 2
	})
	m.node(kept).call("stopContainers", &yarnpb.ContainersRequest{Containers: []*yarnpb.ContainerID{kept.GetId()}}, new(yarnpb.StopReply))
	m.until(new(yarnpb.AllocateRequest), "the stop", func() bool { return len(m.exits(kept)) > 0 })
	if got := slices.Concat(m.exits(done), m.exits(ending), m.exits(kept)); !slices.Equal(got, []int32{3, 4, -105}) || len(m.told.Granted) != 4 || len(m.told.Completed) != 3 {
		t.Errorf("the master was told %v", m.told)
	}

	m.call("finishApplicationMaster", &yarnpb.FinishRequest{Status: yarnpb.FinalStatus_FINAL_SUCCEEDED.Enum()}, new(yarnpb.Done))
	c.MustRun("app", "wait", m.id.Native().String())
}

func TestHadoopPreemptionAndDrain(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: 1, NodeCores: 2})
	c.MustRun("queue", "apply", c.WriteFile("queues.yaml", "preemption-grace: 3s\nqueues:\n  a:\n  b:\n"))
	user := newYarnUser(t, c.Shell)
	borrower, owner := user.newMaster("a"), user.newMaster("root.b")
	for _, container := range borrower.obtain(2) {
		borrower.start(container, "exec sleep 600")
	}
	owner.hear(owner.peek(askFor(1)))
	borrower.until(new(yarnpb.AllocateRequest), "a preemption", func() bool { return len(borrower.told.Completed) > 0 })
	taken, announced := borrower.told.Completed[0], borrower.told.GetPreemption().GetStrict().GetVictims()
	if taken.GetExitStatus() != -102 || len(announced) == 0 || !proto.Equal(announced[0].GetId(), taken.GetId()) {
		t.Errorf("the borrower was told %v", borrower.told)
	}
	c.MustRun("node", "drain", "node1")
	borrower.until(new(yarnpb.AllocateRequest), "news of the drain", func() bool { return len(borrower.told.ChangedNodes) > 0 })
	if state := borrower.told.ChangedNodes[0].GetState(); state != yarnpb.NodeState_NODE_DECOMMISSIONING {
		t.Errorf("the node is %s", state)
	}
}

func TestHadoopTokensOpenOnlyTheirOwn(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: 1})
	shell, _ := c.AddUser("bob")
	admin, bob := newYarnUser(t, c.Shell), newYarnUser(t, shell)
	mine, theirs := admin.newMaster(""), bob.newMaster("")
	container := mine.obtain(1)[0]
	mine.start(container, "exec sleep 600")

	bob.wantThrown("AccessControlException", "forceKillApplication", &yarnpb.ApplicationRequest{Application: mine.id})
	if admin.report(theirs.id).GetMasterToken() != nil {
		t.Error("a master's token was shown to someone other than its owner")
	}
	(&yarnPeer{t, yarnpb.MasterProtocol, bob.token, bob.addresses}).wantThrown("AccessControlException", "allocate", askFor(1))
	(&yarnPeer{t, yarnpb.ClientProtocol, theirs.token, bob.addresses}).wantThrown("AccessControlException", "getNewApplication", &yarnpb.Empty{})
	borrowed := &hadoopipc.Token{Identifier: admin.token.GetIdentifier(), Password: bob.token.GetPassword()}
	(&yarnPeer{t, yarnpb.ClientProtocol, borrowed, bob.addresses}).wantThrown("InvalidToken", "getNewApplication", &yarnpb.Empty{})

	node, started, stopped := theirs.node(theirs.obtain(1)[0]), new(yarnpb.StartReply), new(yarnpb.StopReply)
	node.call("startContainers", startRequest(container, "true"), started)
	node.call("stopContainers", &yarnpb.ContainersRequest{Containers: []*yarnpb.ContainerID{container.GetId()}}, stopped)
	if len(started.GetFailures()) != 1 || len(stopped.GetFailures()) != 1 {
		t.Errorf("another application's container was touched: %v, %v", started, stopped)
	}
	node.token = bob.token
	node.wantThrown("InvalidToken", "stopContainers", &yarnpb.ContainersRequest{})

	c.MustRun("user", "revoke", "bob")
	bob.wantThrown("InvalidToken", "getNewApplication", &yarnpb.Empty{})
	theirs.wantThrown("InvalidToken", "allocate", askFor(1))
}

func TestHadoopConfig(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: 1, NodeArgs: []string{"--hadoop-listen="}})
	dir := filepath.Join(c.Dir, "it's here")
	c.MustRun("hadoop-config", dir)
	c.MustRun("hadoop-config", dir, "--spark-home", "/opt/my spark")
	shown := c.SpawnProgram("sh", "-c", `. "$0/env.sh" && head -c4 "$HADOOP_TOKEN_FILE_LOCATION" && cat "$SPARK_CONF_DIR/spark-defaults.conf"`, dir).Wait()
	wantText(t, shown.String(), "HDTS", "spark.authenticate true", "local:/opt/my%20spark/jars/*")
	if info, err := os.Stat(filepath.Join(dir, "private/user.token")); err != nil || info.Mode() != 0o600 {
		t.Errorf("the token file: %v, %v", info, err)
	}
	c.MustFail("not one of ours", "hadoop-config", filepath.Dir(c.WriteFile("old/core-site.xml", "<configuration/>")))

	// A node without the port is never offered to a master that could not call it.
	user, reserved := newYarnUser(t, c.Shell), new(yarnpb.NewApplicationReply)
	user.call("getNewApplication", &yarnpb.Empty{}, reserved)
	submission := &yarnpb.Submission{Application: reserved.GetApplication(), MasterSize: smallContainer}
	if err := user.try("submitApplication", &yarnpb.SubmitRequest{Submission: submission}, new(yarnpb.Empty)); err == nil || !strings.Contains(err.Error(), `the label "hadoop"`) {
		t.Errorf("got %v", err)
	}

	closed := testcluster.Start(t, testcluster.Options{Nodes: testcluster.NoNodes, ManagerArgs: []string{"--hadoop-listen="}})
	closed.MustFail("--hadoop-listen", "hadoop-config", "conf")
}
