package resourcemanager

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

func wantCode(t *testing.T, what string, err error, code codes.Code) {
	t.Helper()
	if status.Code(err) != code {
		t.Errorf("%s: got %v (%v), want %v", what, status.Code(err), err, code)
	}
}

func wantContent(t *testing.T, user *client.Client, hash, content string) {
	t.Helper()
	var got bytes.Buffer
	if err := user.Download(t.Context(), "", hash, &got); err != nil || got.String() != content {
		t.Fatalf("downloaded %d bytes of %d: %v", got.Len(), len(content), err)
	}
}

func TestAnUploadIsOnAQuorumBeforeItIsAcknowledged(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, Config{})
	leader, broken, spare := c.managers[0], c.managers[1], c.managers[2]
	c.lead(leader)
	repair, repairSpare := broken.breakArtifactDisk(t), spare.breakArtifactDisk(t)
	hash, err := c.upload(c.admin, "program")
	if err == nil || !strings.Contains(err.Error(), "too few managers") {
		t.Fatalf("with one disk of three: %v", err)
	}
	_, err = c.admin.Submit(t.Context(), waitingApplication(hash))
	wantCode(t, "submitting what was not stored", err, codes.NotFound)

	repairSpare()
	c.mustUpload(c.admin, "program")
	if !leader.has(hash) || !spare.has(hash) {
		t.Fatal("acknowledged without two copies")
	}
	leader.stop()
	repair()
	wantContent(t, c.admin, hash, "program")
	testcluster.Eventually(t, "the third manager to fetch it", func() bool { return broken.has(hash) })
}

func TestKnowingAHashGrantsNothing(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, Config{})
	alice, bob := c.addUser("alice"), c.addUser("bob")
	hash := c.mustUpload(alice, "secret")

	wantCode(t, "downloading", bob.Download(t.Context(), "", hash, io.Discard), codes.NotFound)
	wantCode(t, "downloading as another", bob.Download(t.Context(), "alice", hash, io.Discard), codes.PermissionDenied)
	_, err := bob.Submit(t.Context(), waitingApplication(hash))
	wantCode(t, "submitting", err, codes.NotFound)
	for name, test := range map[string][]*api.UploadRequest{
		"with no content":    {{Sha256: hash}},
		"with other content": {{Sha256: hash, SizeBytes: 6}, {Data: []byte("guess!")}},
		"past its size":      {{Sha256: hash, SizeBytes: 1}, {Data: []byte("secret")}},
		"short of its size":  {{Sha256: hash, SizeBytes: 9}, {Data: []byte("secret")}},
		"to a path":          {{Sha256: "../manager.json"}},
		"past the limit":     {{Sha256: hash, SizeBytes: 1 << 40}},
	} {
		wantCode(t, "uploading "+name, rawUpload(t, bob, test), codes.InvalidArgument)
	}
	must(t, c.admin.Download(t.Context(), "alice", hash, io.Discard))
	wantContent(t, bob, c.mustUpload(bob, "secret"), "secret")
}

func TestADamagedArtifactIsFetchedAgain(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, Config{})
	hash, m := c.mustUpload(c.admin, "program"), c.managers[0]
	testcluster.Eventually(t, "a copy", func() bool { return m.has(hash) && c.managers[1].has(hash) })
	m.stop()
	must(t, os.WriteFile(m.artifactPath(hash), []byte("pogrram"), 0o600))
	c.start(m)
	c.lead(m)
	wantContent(t, c.admin, hash, "program")
}

func TestAnArtifactThatEveryManagerLostCanBeUploadedAgain(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, Config{})
	hash := c.mustUpload(c.admin, "program")
	must(t, os.Remove(c.managers[0].artifactPath(hash)))
	wantCode(t, "downloading", c.admin.Download(t.Context(), "", hash, io.Discard), codes.DataLoss)
	c.start(c.invite())
	c.awaitVoters(2)
	wantContent(t, c.admin, c.mustUpload(c.admin, "program"), "program")
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func TestADownloadResumesOnTheNextLeader(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, Config{})
	content := strings.Repeat("0123456789abcdefg", 1<<20) // More than a stream's window.
	hash := c.mustUpload(c.admin, content)
	c.lead(c.managers[0])
	var got bytes.Buffer
	must(t, c.admin.Download(t.Context(), "", hash, writerFunc(func(data []byte) (int, error) {
		c.managers[0].stop()
		return got.Write(data)
	})))
	if got.String() != content {
		t.Fatalf("got %d bytes of %d", got.Len(), len(content))
	}
}

func TestUnusedArtifactsAreCollectedOnEveryManager(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, Config{ArtifactRetention: 2 * time.Second})
	var used, id string
	testcluster.Eventually(t, "a submit within the retention", func() bool {
		used = c.mustUpload(c.admin, "used")
		response, err := c.admin.Submit(t.Context(), waitingApplication(used))
		id = response.GetApplicationId()
		return err == nil
	})
	goneEverywhere := func(hash string) func() bool {
		return func() bool { return !slices.ContainsFunc(c.managers, func(m *testManager) bool { return m.has(hash) }) }
	}
	unused := c.mustUpload(c.admin, "unused")
	testcluster.Eventually(t, "the unused one to go", goneEverywhere(unused))
	wantCode(t, "downloading it", c.admin.Download(t.Context(), "", unused, io.Discard), codes.NotFound)
	wantContent(t, c.admin, used, "used")

	_, err := c.admin.Kill(t.Context(), id)
	must(t, err)
	testcluster.Eventually(t, "the other to go with its application", goneEverywhere(used))
}

func TestAnUploadPastTheCapacityIsRefusedWithTheNumbers(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, Config{ArtifactCapacityBytes: 4 << 10})
	c.mustUpload(c.admin, strings.Repeat("a", 3<<10))
	_, err := c.upload(c.admin, strings.Repeat("b", 2<<10))
	if err == nil || !strings.Contains(err.Error(), "no room for 2 KiB") || !strings.Contains(err.Error(), "3 KiB of their --artifact-capacity of 4 KiB") {
		t.Fatal(err)
	}
	c.mustUpload(c.admin, strings.Repeat("c", 1<<10))
}

func TestANewManagerVotesOnlyOnceItHasTheArtifacts(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, Config{})
	hash := c.mustUpload(c.admin, "program")
	m := c.invite()
	must(t, joinCluster(t.Context(), m.Config))
	// A folder under its name keeps the artifact from being stored.
	must(t, os.Mkdir(m.artifactPath(hash), 0o700))
	must(t, os.WriteFile(m.artifactPath(hash)+"/in-the-way", nil, 0o600))
	c.start(m)

	var learner *api.Manager
	testcluster.Eventually(t, "the learner to have the log", func() bool {
		members := c.members()
		learner = members[len(members)-1]
		return learner.GetMissingArtifacts() == 1
	})
	// The leader tries every second; were it going to promote, this would see it.
	for deadline := time.Now().Add(2 * time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if c.members()[1].GetVoter() {
			t.Fatal("it got its vote without the artifact")
		}
	}
	if err := c.admin.RemoveManager(t.Context(), "m0"); status.Code(err) != codes.FailedPrecondition {
		t.Fatalf("removing the only voter: %v", err)
	}
	must(t, os.RemoveAll(m.artifactPath(hash)))
	c.awaitVoters(2)
	if !m.has(hash) {
		t.Fatal("it votes without the artifact")
	}
}
