package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/bobbin-cluster/bobbin/internal/devcluster"
	"github.com/bobbin-cluster/bobbin/internal/profile"
	"github.com/bobbin-cluster/bobbin/internal/testbrowser"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/ui"
)

var (
	_ = register(row{
		name: "applications", measure: measureApplications,
		about:  "applications=200 at once, and a tenth as many, each a command that runs /bin/true in cluster mode on 32 slots",
		peers:  []string{"nomad.sh jobs20 jobs200"},
		ratios: []ratio{{"applications20", "nomad.jobs20", 2}, {"applications200", "nomad.jobs200", 2}},
	})
	_ = register(row{
		name: "listing", measure: measureListing,
		about: "list applications=10000, and a tenth as many, by the command, the Go client, REST and the web UI (which needs chromium)",
		peers: []string{"nomad.sh list1000 list10000"},
		ratios: []ratio{
			{"list1000.cli", "nomad.list1000.cli", 2}, {"list10000.cli", "nomad.list10000.cli", 2},
			{"list1000.rest", "nomad.list1000.rest", 2}, {"list10000.rest", "nomad.list10000.rest", 2},
		},
	})
)

func measureApplications(r *run) error {
	c, err := r.cluster(devcluster.Options{Managers: 3, Nodes: 1, NodeCores: 32, NodeMemoryBytes: 1 << 40})
	if err != nil {
		return err
	}
	run := func() error {
		_, err := elapsed(c.bobbin("run", "--deploy-mode", "cluster", "--", "/bin/true"))
		return err
	}
	if err := run(); err != nil { // stores the program
		return err
	}
	leader, err := c.meterLeader()
	if err != nil {
		return err
	}
	for _, count := range r.twoSizes("applications", 200) {
		began := time.Now()
		var all errgroup.Group
		for range count {
			all.Go(run)
		}
		if err := all.Wait(); err != nil {
			return err
		}
		r.report(fmt.Sprint("applications", count), time.Since(began).Seconds(), "s")
		cpu, _ := leader.lap()
		r.report(fmt.Sprint("applications", count, ".leader_cpu"), cpu/float64(count), "µs")
	}
	return nil
}

func measureListing(r *run) error {
	c, err := r.cluster(devcluster.Options{Managers: 3, Nodes: 1})
	if err != nil {
		return err
	}
	own, err := profile.Load(c.Profile())
	if err != nil {
		return err
	}
	managers, err := c.managers()
	if err != nil {
		return err
	}
	stored := 0
	for _, count := range r.twoSizes("applications", 10_000) {
		if err := c.addEnded(count - stored); err != nil {
			return err
		}
		stored = count
		for door, list := range map[string]func() (int, error){
			"cli": func() (int, error) {
				table, err := c.bobbin("app", "list").Output()
				return bytes.Count(table, []byte("application_")), err
			},
			"go": func() (int, error) {
				apps, err := c.admin.List(r.ctx, &api.ListApplicationsRequest{})
				return len(apps), err
			},
			"rest": func() (int, error) { return c.listByREST(managers[0].HTTP, own.Token) },
		} {
			seconds, err := warmMedian(3, func() error {
				if listed, err := list(); err != nil || listed != count {
					return cmp.Or(err, fmt.Errorf("%s listed %d of %d", door, listed, count))
				}
				return nil
			})
			if err != nil {
				return err
			}
			r.report(fmt.Sprintf("list%d.%s", count, door), seconds, "s")
		}
		if err := c.timePage(fmt.Sprintf("list%d.ui", count), own.Token, count); err != nil {
			return err
		}
	}
	return nil
}

// addEnded submits applications that have no master to start, and kills them.
func (c *cluster) addEnded(count int) error {
	var all errgroup.Group
	all.SetLimit(32)
	for i := range count {
		all.Go(func() error {
			submitted, err := c.admin.Submit(c.run.ctx, &api.ApplicationSpec{Name: fmt.Sprint("nightly report ", i)})
			if err == nil {
				_, err = c.admin.Kill(c.run.ctx, submitted.GetApplicationId())
			}
			return err
		})
	}
	return all.Wait()
}

func (c *cluster) listByREST(site, token string) (int, error) {
	request, err := http.NewRequestWithContext(c.run.ctx, http.MethodGet, site+"/ws/v1/cluster/apps", nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return bytes.Count(body, []byte(`"id":"application_`)), err
}

// timePage loads the list in a browser, until it shows its first page and the total.
func (c *cluster) timePage(name, token string, count int) error {
	if _, err := exec.LookPath("chromium"); err != nil {
		return nil //nolint:nilerr // The figure is shown as missing.
	}
	link, err := ui.SignInLink(c.run.ctx, c.admin, token)
	if err != nil {
		return err
	}
	site, _, _ := strings.Cut(link, "/ui/")
	testing.Init()
	result := testing.Benchmark(func(b *testing.B) {
		browser := testbrowser.Start(b)
		browser.Open(link)
		testcluster.Eventually(b, "the sign-in", func() bool { return browser.Eval("Boolean(localStorage.sessionKey)") == "true" })
		for b.Loop() {
			browser.Open(fmt.Sprintf("%s/ui/?%d#/applications", site, time.Now().UnixNano())) // The query makes it a new page.
			browser.Await(message.NewPrinter(language.English).Sprintf("of %d", count))
		}
	})
	if result.N == 0 {
		return errors.New("the browser did not show the list")
	}
	c.run.report(name, result.T.Seconds()/float64(result.N), "s")
	return nil
}
