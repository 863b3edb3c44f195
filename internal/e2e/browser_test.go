//go:build browser

package e2e_test

import (
	"flag"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-cluster/bobbin/internal/testbrowser"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

var screenshots = flag.String("screenshots", "", "a folder in which to save a picture of each page")

type visitor struct {
	*testbrowser.Browser
	base string
}

func signInBrowser(t *testing.T, c *testcluster.Cluster) visitor {
	t.Helper()
	v := visitor{testbrowser.Start(t), c.Daemon("rm1").HTTP}
	v.Open(strings.TrimSpace(c.MustRun("ui")))
	v.Await("Resource managers")
	return v
}

func (v visitor) see(picture, page string, texts ...string) {
	v.Open(v.base + "/ui/#/" + page)
	v.Await(texts...)
	if *screenshots != "" {
		v.Screenshot(filepath.Join(*screenshots, picture+".png"))
	}
}

func (v visitor) press(label string) {
	v.Eval(fmt.Sprintf(`[...document.querySelectorAll("button")].find((b) => b.textContent === %q).focus()`, label))
	v.Type("\r")
}

func TestBrowserShowsAndControlsTheCluster(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	v := signInBrowser(t, c)
	v.see("overview-empty", "", "Nothing is running")
	v.see("applications-empty", "applications", "No applications yet")
	v.see("queues-empty", "queues", "default")
	v.see("nodes-empty", "nodes", "node2")
	v.Open(v.base + "/ui/?reloaded#/applications") // The session outlives its page.
	v.Await("No applications yet")

	c.MustRun("queue", "apply", c.WriteFile("queues.yaml", "queues:\n  default: {guarantee: 75%}\n  etl: {guarantee: 25%, maximum: 25%}\n"))
	const markup = `<img src=x onerror="document.title='run'">`
	c.Run("submit", "--deploy-mode", "cluster", "--name", markup, testcluster.Build(t, "internal/e2e/testdata/driver"), "crash")
	failed := newestApplication(c).ID
	c.MustRun("submit", "--deploy-mode", "cluster", "--num-executors", "4", testcluster.Example(t, "pi"), "60")
	done := newestApplication(c).ID
	job := holdJob(t, c, "steady", "--deploy-mode", "cluster", "--name", "deal numbers")
	running := newestApplication(c).ID
	c.MustRun("run", "--deploy-mode", "cluster", "--detach", "--queue", "etl", "--name", "nightly", "--array", "1-9", "--", "sleep", "600")

	v.see("applications", "applications", markup, "deal numbers", "queue etl", "task 0 failed 4 times")
	v.Type("/deal")
	testcluster.Eventually(t, "the search has narrowed the list", func() bool { return v.Eval(`document.querySelectorAll("tbody tr").length`) == "1" })
	v.Type("\t\t\r")
	v.Await(running, "Task timeline", "4 of 8")
	v.see("application-running", "applications/"+running)
	v.see("application-failed", "applications/"+failed, markup, "Failures", "its executor was lost")
	v.see("application-done", "applications/"+done, "60 of 60", "3.14")
	v.see("queues", "queues", "etl")
	v.press("Theme")
	v.see("overview-dark", "", "nightly", "Resource managers")

	v.see("nodes", "nodes", "node2")
	v.press("Drain")
	v.Await("Resume")
	v.press("Resume")
	v.see("application-dark", "applications/"+running, "Task timeline")
	v.press("Kill")
	v.Await("Killed")
	if result := job.submitter.Wait(); result.Code == 0 {
		t.Errorf("the killed submit ended with %s", result)
	}
	if images := v.Eval(`document.querySelectorAll("main img").length`); images != "0" || len(v.Errors) > 0 {
		t.Errorf("%s images from a name; errors: %s", images, v.Errors)
	}
	v.press("Sign out")
	v.Await("not signed in")
}

func TestBrowserPagesThroughTenThousandApplications(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	admin := c.Client()
	var submits errgroup.Group
	submits.SetLimit(64)
	for i := range 10_000 {
		submits.Go(func() error {
			submitted, err := admin.Submit(t.Context(), &api.ApplicationSpec{Name: fmt.Sprintf("job-%04d", i)})
			if err == nil && i < 9_990 {
				_, err = admin.Kill(t.Context(), submitted.GetApplicationId())
			}
			return err
		})
	}
	if err := submits.Wait(); err != nil {
		t.Fatal(err)
	}
	v := signInBrowser(t, c)
	v.see("overview-crowded", "", "2 more", "has yet to register")
	v.see("applications-crowded", "applications", "1–50 of 10,000")
	v.press("Next")
	v.Await("51–100 of 10,000")
	v.Type("/job-0042")
	v.Await("job-0042")
	t.Log("the listings took, in ms:", v.Eval(`performance.getEntriesByType("resource").filter((r) => r.name.includes("/apps?")).map((r) => Math.round(r.duration)).join(" ")`))
	c.Kill("rm1")
	v.Await("does not answer")
}

func TestBrowserKeepsAnApplicationsPagesToThemselves(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Nodes: testcluster.NoNodes})
	page := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html><body>its own page") }
	first, second := withPages(t, c, page), withPages(t, c, page)
	v := signInBrowser(t, c)
	v.Open(v.base + "/proxy/" + first + "/")
	v.Await("its own page")
	reach := func(url string) string {
		return fmt.Sprintf(`fetch(%q, {credentials: "include"}).then((r) => r.status, () => "blocked")`, url)
	}
	for expression, want := range map[string]string{
		reach("data"): "200", reach("/proxy/" + second + "/"): "blocked", reach(v.base + "/ws/v1/cluster/apps"): "blocked",
		`document.cookie + localStorage.length`: "0", `open("/proxy/` + second + `/")`: "null",
	} {
		if got := v.Eval(expression); got != want {
			t.Errorf("%s gave %q, want %q", expression, got, want)
		}
	}
}
