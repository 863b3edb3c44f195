package appmaster_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/events"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/local"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A local executor shares the test's memory, so a job can name a function by a number.
var (
	bodies   sync.Map
	lastBody atomic.Int64
)

type call struct {
	Body  int64
	Tasks int
	Needs graph.Needs
}

var callBody = graph.Define("call", func(b *graph.Builder, c call) graph.Action[graph.Outcome] {
	body, _ := bodies.Load(c.Body)
	return graph.Action[graph.Outcome]{
		Final: b.Node(graph.Node{Name: "call", Partitions: c.Tasks, Needs: c.Needs}),
		Task:  body.(func(*graph.Task) ([]byte, error)),
		Drive: graph.RunAll,
	}
})

func run(c *appmaster.Context, args call, body func(*graph.Task) ([]byte, error)) (graph.Outcome, error) {
	args.Body = lastBody.Add(1)
	bodies.Store(args.Body, body)
	return callBody.Run(c, args)
}

func nothing(*graph.Task) ([]byte, error) { return nil, nil }

func start(t *testing.T, options appmaster.Options) *appmaster.Context {
	t.Helper()
	c, err := appmaster.NewContext(context.Background(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func mentions(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("the error is %v; want it to mention %q", err, word)
		}
	}
}

func TestM1_LocalURLs(t *testing.T) {
	for master, want := range map[string]struct{ cores, tries int }{
		"local": {1, 1}, "local[3]": {3, 1}, "local[*]": {runtime.GOMAXPROCS(0), 1}, "local[2,3]": {2, 3},
	} {
		c := start(t, appmaster.Options{Master: master})
		var tries atomic.Int64
		_, err := run(c, call{Tasks: 1}, func(*graph.Task) ([]byte, error) {
			tries.Add(1)
			return nil, errors.New("no luck")
		})
		mentions(t, err, "no luck")
		if cores := c.Environment().Parallelism; cores != want.cores || int(tries.Load()) != want.tries {
			t.Errorf("%s has %d cores and made %d tries, want %+v", master, cores, tries.Load(), want)
		}
	}
	for _, master := range []string{"local[0]", "local[2,0]", "local[two]", "local[2"} {
		_, err := appmaster.NewContext(t.Context(), appmaster.Options{Master: master})
		mentions(t, err, fmt.Sprintf("%q", master))
	}
}

func TestM2_ALocalClusterTooSmallForAnExecutorFailsAtOnce(t *testing.T) {
	_, err := appmaster.NewContext(t.Context(), appmaster.Options{Master: "local-cluster[2,1,512]"})
	mentions(t, err, "1 GiB", "512 MiB")
}

// recorder is a plug-in that notes each step, and fails at one of them.
type recorder struct {
	local.Manager
	steps  *[]string
	failAt string
}

func (r recorder) step(name string) error {
	if *r.steps = append(*r.steps, name); name == r.failAt {
		return errors.New("no luck")
	} else if name+" panic" == r.failAt {
		panic("no luck")
	}
	return nil
}

func (r recorder) CreateTaskScheduler(d cm.Driver) (cm.TaskScheduler, error) {
	scheduler, err := r.Manager.CreateTaskScheduler(d)
	return scheduler, errors.Join(err, r.step("scheduler"))
}

func (r recorder) CreateSchedulerBackend(d cm.Driver, s cm.TaskScheduler) (cm.SchedulerBackend, error) {
	backend, err := r.Manager.CreateSchedulerBackend(d, s)
	return recordedBackend{backend, r}, errors.Join(err, r.step("backend"))
}

func (r recorder) Initialize(s cm.TaskScheduler, b cm.SchedulerBackend) error {
	return errors.Join(r.Manager.Initialize(s, b), r.step("initialize"))
}

type recordedBackend struct {
	cm.SchedulerBackend
	recorder
}

func (b recordedBackend) Start(ctx context.Context) (cm.Attempt, error) {
	attempt, err := b.SchedulerBackend.Start(ctx)
	return attempt, errors.Join(err, b.step("start"))
}

func (b recordedBackend) Stop(ctx context.Context, outcome cm.Outcome) error {
	return errors.Join(b.SchedulerBackend.Stop(ctx, outcome), b.step("stop"))
}

func (b recordedBackend) ReviveOffers() {
	if b.failAt == "loop" {
		panic("no luck")
	}
	b.SchedulerBackend.ReviveOffers()
}

func plugIn(failAt string) (appmaster.Options, *[]string) {
	r := recorder{steps: new([]string), failAt: failAt}
	registry := new(cm.Registry)
	registry.Register("mine", r)
	return appmaster.Options{Master: "local", Registry: registry}, r.steps
}

func TestM3_ExactlyOneManagerMustClaimAURL(t *testing.T) {
	_, err := appmaster.NewContext(t.Context(), appmaster.Options{Master: "mesos://a:1"})
	mentions(t, err, `"mesos://a:1"`, "local[N]", "yarn://h1:p,h2:p", "slurm://")
	_, err = appmaster.NewContext(t.Context(), appmaster.Options{Master: "spark://a:1,b:2"})
	mentions(t, err, `"standalone://a:1,b:2"`)
	_, err = appmaster.NewContext(t.Context(), appmaster.Options{Master: "standalone://a:1,b"})
	mentions(t, err, `"b" is not host:port`)

	options, _ := plugIn("")
	options.Registry.Register("theirs", local.Manager{})
	_, err = appmaster.NewContext(t.Context(), options)
	mentions(t, err, `"local"`, "mine and theirs", "local[N]")
}

func TestM4_APlugInMakesItsPairInOrderBeforeAnyJob(t *testing.T) {
	options, steps := plugIn("")
	c := start(t, options)
	if want := []string{"scheduler", "backend", "initialize", "start"}; !slices.Equal(*steps, want) {
		t.Errorf("steps %q, want %q", *steps, want)
	}
	if _, err := run(c, call{Tasks: 1}, nothing); err != nil {
		t.Error(err)
	}
}

// TestMain checks that nothing is left running.
func TestB4_APlugInThatFailsIsNamed(t *testing.T) {
	for _, step := range []string{"scheduler", "backend", "initialize", "backend panic"} {
		options, _ := plugIn(step)
		_, err := appmaster.NewContext(t.Context(), options)
		mentions(t, err, "cluster manager mine", "no luck")
	}
	options, steps := plugIn("start")
	_, err := appmaster.NewContext(t.Context(), options)
	if mentions(t, err, "no luck"); (*steps)[len(*steps)-1] != "stop" {
		t.Errorf("steps %q do not end with stop", *steps)
	}
}

func TestAnInternalErrorFailsEveryJobAndTheDriver(t *testing.T) {
	options, _ := plugIn("loop")
	c := start(t, options)
	for range 2 {
		_, err := run(c, call{Tasks: 1}, nothing)
		mentions(t, err, "internal error in the driver", "no luck")
	}
	mentions(t, c.Close(), "internal error in the driver")
}

func TestCancellingAGroupLeavesOtherJobs(t *testing.T) {
	c := start(t, appmaster.Options{Master: "local[2]"})
	started, release := make(chan struct{}), make(chan struct{})
	wait := func(task *graph.Task) ([]byte, error) {
		started <- struct{}{}
		select {
		case <-task.Context.Done():
		case <-release:
		}
		return nil, nil
	}
	ended := map[string]chan error{"doomed": make(chan error), "spared": make(chan error)}
	for group, errs := range ended {
		go func() {
			_, err := run(c.WithGroup(group), call{Tasks: 1}, wait)
			errs <- err
		}()
		<-started
	}
	c.CancelGroup("doomed", "enough")
	if err := <-ended["doomed"]; !errors.Is(err, context.Canceled) {
		t.Errorf("the doomed job ended with %v", err)
	}
	close(release)
	if err := <-ended["spared"]; err != nil {
		t.Error(err)
	}
}

func TestAKilledTasksPartialAnswerIsNotTaken(t *testing.T) {
	c := start(t, appmaster.Options{Master: "local"})
	outcome, err := run(c, call{Tasks: 1}, func(task *graph.Task) ([]byte, error) {
		if task.Attempt > 0 {
			return []byte("whole"), nil
		}
		c.KillTask(task.ID, "by request")
		<-task.Context.Done()
		return []byte("part"), nil
	})
	if err != nil || string(outcome.Results[0]) != "whole" {
		t.Errorf("got %q, %v", outcome.Results, err)
	}
}

func TestATaskThatExitsItsGoroutineFails(t *testing.T) {
	c := start(t, appmaster.Options{Master: "local"})
	_, err := run(c, call{Tasks: 1}, func(*graph.Task) ([]byte, error) {
		runtime.Goexit()
		return nil, nil
	})
	mentions(t, err, "runtime.Goexit")
	if _, err := run(c, call{Tasks: 3}, nothing); err != nil {
		t.Error(err)
	}
}

func TestNoTwoRunningTasksShareADevice(t *testing.T) {
	t.Setenv("CUDA_VISIBLE_DEVICES", "3,5")
	c := start(t, appmaster.Options{Master: "local[4]", Conf: map[string]string{"executor.resource.gpu": "2"}})
	held := map[string]*atomic.Bool{"3": {}, "5": {}}
	_, err := run(c, call{Tasks: 200, Needs: graph.Needs{Resources: map[string]int{"gpu": 1}}}, func(task *graph.Task) ([]byte, error) {
		device := held[task.Resources["gpu"][0]]
		if device.Swap(true) {
			return nil, errors.New("the device is in use")
		}
		runtime.Gosched()
		device.Store(false)
		return nil, nil
	})
	if err != nil {
		t.Error(err)
	}
}

func TestListenersHearTheWholeStoryInOrder(t *testing.T) {
	var heard []events.Type
	c := start(t, appmaster.Options{Master: "local", Listeners: []events.Listener{func(e events.Event) { heard = append(heard, e.Type) }}})
	_, err := run(c, call{Tasks: 1}, nothing)
	if err = errors.Join(err, c.Close()); err != nil {
		t.Fatal(err)
	}
	want := []events.Type{
		events.ApplicationStarted, events.ExecutorAdded, events.JobStarted, events.StageStarted,
		events.TaskEnded, events.StageEnded, events.JobEnded, events.ApplicationEnded,
	}
	if !slices.Equal(heard, want) {
		t.Errorf("heard %q", heard)
	}
}

func TestMetricsMoveWithTheJob(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	// The same port on another loopback address is free for as long as this one is held.
	address := fmt.Sprintf("127.0.0.77:%d", listener.Addr().(*net.TCPAddr).Port)
	c := start(t, appmaster.Options{Master: "local", Conf: map[string]string{"driver.metrics-address": address}})
	if _, err := run(c, call{Tasks: 7}, nothing); err != nil {
		t.Fatal(err)
	}
	web := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := web.Get("http://" + address + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	for _, want := range []string{`bobbin_driver_tasks_total{outcome="succeeded"} 7`, "bobbin_driver_event_loop_seconds_count", `bobbin_driver_bytes_total{kind="shuffle_read"}`} {
		if !strings.Contains(string(page), want) {
			t.Errorf("/metrics lacks %s", want)
		}
	}
}

func TestCredentialsThatExpireUnrenewedFailTheDriver(t *testing.T) {
	c := start(t, appmaster.Options{Master: "local"})
	var calls atomic.Int64
	err := c.RenewCredentials(func(context.Context) (appmaster.Credentials, error) {
		if calls.Add(1) > 1 {
			return appmaster.Credentials{}, errors.New("no luck")
		}
		return appmaster.Credentials{Expires: time.Now()}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	<-c.Done()
	mentions(t, context.Cause(c), "have expired", "no luck")
}
