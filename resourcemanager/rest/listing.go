package rest

import (
	"cmp"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/describe"
	"github.com/bobbin-cluster/bobbin/internal/gateway"
	"github.com/bobbin-cluster/bobbin/internal/suggest"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// mostExplained bounds the waiting reasons in one listing, as each costs a call.
const mostExplained = 50

var (
	// states are YARN's. No application here is ever seen in the first three.
	states        = []string{"NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED", "RUNNING", "FINISHED", "FAILED", "KILLED"}
	finalStatuses = []string{"UNDEFINED", "SUCCEEDED", "FAILED", "KILLED", "ENDED"}
)

// parameters reads a URL's query, and keeps its first mistake.
type parameters struct {
	url.Values
	err error
}

func (p *parameters) fail(format string, args ...any) {
	p.err = cmp.Or(p.err, status.Errorf(codes.InvalidArgument, format, args...))
}

// list returns the values of parameters that may be repeated or hold commas, in upper case.
func (p *parameters) list(names ...string) (values []string) {
	for _, name := range names {
		for value := range strings.SplitSeq(strings.Join(p.Values[name], ","), ",") {
			if value = strings.ToUpper(strings.TrimSpace(value)); value != "" {
				values = append(values, value)
			}
		}
	}
	return values
}

func (p *parameters) among(valid []string, names ...string) []string {
	values := p.list(names...)
	for _, value := range values {
		if !slices.Contains(valid, value) {
			p.fail("%v", suggest.Unknown("value of "+names[0], value, valid))
		}
	}
	return values
}

func (p *parameters) number(name string, least, otherwise int64) int64 {
	if p.Get(name) == "" {
		return otherwise
	}
	n, err := strconv.ParseInt(p.Get(name), 10, 64)
	if err != nil || n < least {
		p.fail("%s must be a whole number, at least %d", name, least)
	}
	return n
}

func (p *parameters) period(name string) func(ms int64) bool {
	begin, end := p.number(name+"Begin", 0, 0), p.number(name+"End", 0, math.MaxInt64)
	if begin > end {
		p.fail("%[1]sEnd must not be before %[1]sBegin", name)
	}
	return func(ms int64) bool { return begin <= ms && ms <= end }
}

// admits reports whether a filter is empty or holds one of the values.
func admits(filter []string, values ...string) bool {
	return len(filter) == 0 || slices.ContainsFunc(values, func(value string) bool { return slices.Contains(filter, strings.ToUpper(value)) })
}

func (p *parameters) applicationFilter() func(*api.Application) bool {
	inState, inStatus := p.among(states, "states", "state"), p.among(finalStatuses, "finalStatus")
	types, tags := p.list("applicationTypes"), p.list("applicationTags")
	started, finished := p.period("startedTime"), p.period("finishedTime")
	name, search := p.Get("name"), strings.ToLower(p.Get("search"))
	mentions := func(text string) bool { return strings.Contains(strings.ToLower(text), search) }
	return func(a *api.Application) bool {
		return admits(inState, a.State.Text()) && admits(inStatus, a.FinalStatus.Text()) && admits(types, a.Type) && admits(tags, a.Tags...) &&
			started(a.SubmittedMs) && finished(a.FinishedMs) && (name == "" || name == a.Name) &&
			(search == "" || slices.ContainsFunc([]string{a.Id, a.Name, a.User, a.Queue}, mentions) || slices.ContainsFunc(a.Tags, mentions))
	}
}

// stateFilter lets the leader leave out what is not wanted.
func stateFilter(names []string) (filter []api.ApplicationState) {
	for _, name := range names {
		if state := api.ApplicationState_value["APPLICATION_STATE_"+name]; state != 0 {
			filter = append(filter, api.ApplicationState(state))
		}
	}
	return filter
}

func listApplications(c *gateway.Call) error {
	p := &parameters{Values: c.URL.Query()}
	matches, offset, limit := p.applicationFilter(), p.number("offset", 0, 0), p.number("limit", 1, math.MaxInt64)
	if p.err != nil {
		return p.err
	}
	apps, err := c.Cluster.List(c.Context(), &api.ListApplicationsRequest{
		User: p.Get("user"), Queue: strings.TrimPrefix(p.Get("queue"), "root."), States: stateFilter(p.list("states", "state")),
	})
	if err != nil {
		return err
	}
	queues, err := c.Cluster.Queues(c.Context())
	if err != nil {
		return err
	}
	apps = slices.DeleteFunc(apps, func(a *api.Application) bool { return !matches(a) })
	c.Writer.Header().Set("X-Total-Count", strconv.Itoa(len(apps)))
	apps = apps[min(offset, int64(len(apps))):]
	apps = apps[:min(limit, int64(len(apps)))]
	for i, a := range apps {
		if len(apps) <= mostExplained && !a.State.Ended() && (a.PendingContainers > 0 || a.LiveContainers == 0) {
			explained, _ := c.Cluster.Status(c.Context(), a.Id)
			apps[i] = cmp.Or(explained, a)
		}
	}
	return c.Reply(http.StatusOK, wrapList("apps", "app", describe.Each(apps, func(a *api.Application) application { return newApplication(c.Request, a, queues) })))
}

type statistic struct {
	State string `json:"state"`
	Type  string `json:"type"`
	Count int    `json:"count"`
}

func statistics(c *gateway.Call) error {
	p := &parameters{Values: c.URL.Query()}
	wanted, types := p.among(states, "states"), p.list("applicationTypes")
	if len(types) > 1 {
		p.fail("applicationTypes takes one type at most")
	}
	if p.err != nil {
		return p.err
	}
	apps, err := c.Cluster.List(c.Context(), &api.ListApplicationsRequest{States: stateFilter(wanted)})
	if err != nil {
		return err
	}
	counts := countStates(slices.DeleteFunc(apps, func(a *api.Application) bool { return !admits(types, a.Type) }))
	var items []statistic
	for _, state := range states {
		if admits(wanted, state) {
			items = append(items, statistic{state, cmp.Or(strings.ToLower(strings.Join(types, "")), "*"), counts[state]})
		}
	}
	return c.Reply(http.StatusOK, wrapList("appStatInfo", "statItem", items))
}

func countStates(apps []*api.Application) map[string]int {
	counts := map[string]int{}
	for _, a := range apps {
		counts[a.State.Text()]++
	}
	return counts
}
