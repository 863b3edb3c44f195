// Shell runs a command in N containers. It is an application master of its own: it asks the
// resource manager for room, starts the command wherever room is granted, and counts the exits.
//
//	shell -n 100 -- sh -c 'echo "$BOBBIN_INDEX on $BOBBIN_NODE"'
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// maxTries bounds the reruns of a command whose container the cluster takes away.
const maxTries = 4

func main() {
	count := flag.Int("n", 1, "how many times to run the command")
	cores := flag.Int64("cores", 1, "cores for each")
	memory := flag.Int64("memory-mib", 128, "MiB of memory for each")
	flag.Parse()
	if flag.NArg() == 0 || *count < 1 {
		fmt.Fprintln(os.Stderr, "usage: shell [-n N] [-cores C] [-memory-mib M] -- COMMAND [ARG...]")
		os.Exit(2)
	}
	code, err := run(context.Background(), flag.Args(), *count, api.NewResources(*cores, *memory<<20))
	if err != nil {
		fmt.Fprintln(os.Stderr, "shell:", err)
		code = max(code, 1)
	}
	os.Exit(int(code))
}

func run(ctx context.Context, argv []string, count int, size *api.Resources) (int32, error) {
	cluster, err := connect(ctx, size)
	if err != nil {
		return 1, err
	}
	defer cluster.Close()
	nodes, err := cluster.NewNodeClient()
	if err != nil {
		return 1, err
	}
	defer nodes.Close()
	session, err := cluster.RegisterMaster(ctx, client.MasterOptions{})
	if err != nil {
		return 1, err
	}
	defer session.Close()
	id := session.Registered().GetApplicationId()
	fmt.Fprintln(os.Stderr, "for the output: bobbin logs", id)

	m := &master{session: session, nodes: nodes, argv: argv, size: size, running: map[string]command{}}
	for index := range count {
		m.waiting = append(m.waiting, command{index: index})
	}
	if err := m.run(ctx); err != nil {
		return 1, errors.Join(err, session.Finish(ctx, api.FinalStatus_FINAL_STATUS_FAILED, 1, err.Error()))
	}
	if m.failed == 0 {
		fmt.Printf("%d of %d commands succeeded\n", count, count)
		return 0, session.Finish(ctx, api.FinalStatus_FINAL_STATUS_SUCCEEDED, 0, "")
	}
	code := max(m.failure.GetCode(), 1)
	err = fmt.Errorf("%d of %d commands failed; the last: %s", m.failed, count, m.failure.GetDiagnostics())
	return code, errors.Join(err, session.Finish(ctx, api.FinalStatus_FINAL_STATUS_FAILED, code, err.Error()))
}

// connect returns a client that holds an attempt's credential. The cluster gives one to a master
// that it starts; run by hand, we submit an application whose master is this very process.
func connect(ctx context.Context, size *api.Resources) (*client.Client, error) {
	if os.Getenv(client.EnvToken) != "" {
		return client.FromEnvironment()
	}
	user, err := client.Connect(client.Options{})
	if err != nil {
		return nil, err
	}
	defer user.Close()
	submitted, err := user.Submit(ctx, &api.ApplicationSpec{Name: "shell", Type: "shell", ExecutorSize: size})
	if err != nil {
		return nil, err
	}
	return user.WithToken(submitted.GetAttemptCredential()), nil
}

type command struct{ index, tries int }

type master struct {
	session *client.MasterSession
	nodes   *client.NodeClient
	argv    []string
	size    *api.Resources

	waiting []command
	running map[string]command // by container
	asked   int64
	failed  int
	failure *api.Exit
}

func (m *master) run(ctx context.Context) error {
	m.askFor(len(m.waiting))
	for event := range m.session.Events() {
		if refusals := event.GetRefusals(); len(refusals) > 0 {
			return errors.New(refusals[0].GetReason())
		}
		m.start(ctx, event.GetGrants())
		for _, completion := range event.GetCompletions() {
			m.complete(completion)
		}
		if len(m.waiting)+len(m.running) == 0 {
			return nil
		}
	}
	return m.session.Err()
}

// askFor raises the total of our one ask, which counts the grants that we have had already.
func (m *master) askFor(more int) {
	m.asked += int64(more)
	m.session.Ask(&api.Ask{Total: m.asked, Size: m.size})
}

func (m *master) start(ctx context.Context, grants []*api.Grant) {
	var launches []client.Launch
	for _, grant := range grants {
		next := m.waiting[0]
		m.waiting, m.running[grant.GetContainerId()] = m.waiting[1:], next
		env := map[string]string{"BOBBIN_INDEX": strconv.Itoa(next.index)}
		launches = append(launches, client.Launch{Grant: grant, Spec: &api.LaunchSpec{Argv: m.argv, Env: env}})
	}
	go func() { // A node that is slow to answer must not hold up the others.
		for i, err := range m.nodes.Start(ctx, launches...) {
			if err != nil {
				fmt.Fprintln(os.Stderr, "shell:", err)
				m.session.Release(launches[i].Grant.GetContainerId()) // Its completion brings a rerun.
			}
		}
	}()
}

func (m *master) complete(completion *api.Completion) {
	done := m.running[completion.GetContainerId()]
	delete(m.running, completion.GetContainerId())
	done.tries++
	switch exit := completion.GetExit(); {
	case exit.Succeeded():
	case exit.Blameless() && done.tries < maxTries:
		m.waiting = append(m.waiting, done)
		m.askFor(1)
	default:
		m.failed, m.failure = m.failed+1, exit
	}
}
