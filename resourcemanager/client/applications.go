package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"iter"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

var errEnough = errors.New("the watcher wants no more")

func (c *Client) applications() api.ApplicationsClient { return api.NewApplicationsClient(c.Leader()) }

// Submit returns once the application is on a quorum of managers. However often a
// failover makes it try, it creates one application. Upload the files that spec names first.
func (c *Client) Submit(ctx context.Context, spec *api.ApplicationSpec) (*api.SubmitResponse, error) {
	return c.applications().Submit(ctx, &api.SubmitRequest{RequestId: rand.Text(), Spec: spec})
}

// Status reports on an application.
func (c *Client) Status(ctx context.Context, id string) (*api.Application, error) {
	return c.applications().GetApplication(ctx, &api.GetApplicationRequest{ApplicationId: id})
}

// StatusWithContainers is Status with the list of containers filled in.
func (c *Client) StatusWithContainers(ctx context.Context, id string) (*api.Application, error) {
	return c.applications().GetApplication(ctx, &api.GetApplicationRequest{ApplicationId: id, WithContainers: true})
}

// Watch yields an application's report now and after each change, until it has ended and its
// containers are gone. Once it has begun it outlasts any outage. An error is the last thing yielded.
// While no manager leads, it repeats the last report with that as the reason for waiting.
func (c *Client) Watch(ctx context.Context, id string) iter.Seq2[*api.Application, error] {
	return func(yield func(*api.Application, error) bool) {
		var last *api.Application
		follow := func(ctx context.Context, conn grpc.ClientConnInterface) error {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			stream, err := api.NewApplicationsClient(conn).WatchApplication(ctx, &api.ApplicationRequest{ApplicationId: id})
			for err == nil {
				var report *api.Application
				if report, err = stream.Recv(); err == nil {
					if last = report; !yield(report, nil) {
						return nil
					}
				}
			}
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
		// Only the first contact has a time limit, so that a wrong address fails quickly.
		last, err := c.Status(ctx, id)
		if err == nil {
			err = c.do(ctx, follow, func(s *search) error {
				outage := c.outage(s)
				if outage == nil || last.GetState().Ended() || last.WaitingReason == outage.Error() {
					return nil
				}
				last = proto.CloneOf(last)
				last.Progress = cmp.Or(last.Progress, new(api.Progress))
				last.WaitingReason, last.Progress.WaitingReason = outage.Error(), outage.Error()
				if !yield(last, nil) {
					return errEnough
				}
				return nil
			})
		}
		if err != nil && !errors.Is(err, errEnough) {
			yield(nil, err)
		}
	}
}

// Wait returns an application's report once it has ended, however it ended.
func (c *Client) Wait(ctx context.Context, id string) (*api.Application, error) {
	for report, err := range c.Watch(ctx, id) {
		if err != nil || report.GetState().Ended() {
			return report, err
		}
	}
	return nil, io.ErrUnexpectedEOF
}

// Kill ends an application, unless it has ended already. Its containers may take a moment longer to go.
func (c *Client) Kill(ctx context.Context, id string) (*api.Application, error) {
	return c.applications().KillApplication(ctx, &api.KillApplicationRequest{ApplicationId: id})
}

// Update changes the queue, priority or lifetime of an application that has not ended.
func (c *Client) Update(ctx context.Context, request *api.UpdateApplicationRequest) (*api.Application, error) {
	return c.applications().UpdateApplication(ctx, request)
}

// Record returns the record and the last checkpoint of one of the caller's own applications.
func (c *Client) Record(ctx context.Context, id string) (*api.Record, error) {
	return c.applications().GetRecord(ctx, &api.ApplicationRequest{ApplicationId: id})
}

// List returns the applications that pass the filter and that the caller may read, newest first.
func (c *Client) List(ctx context.Context, filter *api.ListApplicationsRequest) ([]*api.Application, error) {
	request := new(api.ListApplicationsRequest)
	proto.Merge(request, filter)
	return allPages(func(page string) ([]*api.Application, string, error) {
		request.Page = page
		response, err := c.applications().ListApplications(ctx, request)
		return response.GetApplications(), response.GetNextPage(), err
	})
}

// LogAccess says which nodes hold an application's logs, with a short-lived token for each.
func (c *Client) LogAccess(ctx context.Context, id string) (*api.LogAccess, error) {
	return c.applications().GetLogAccess(ctx, &api.ApplicationRequest{ApplicationId: id})
}

// Usage returns what each user has used in each queue: all users for an administrator, else the caller.
func (c *Client) Usage(ctx context.Context) ([]*api.AccountUsage, error) {
	response, err := c.applications().ListUsage(ctx, &api.ListUsageRequest{})
	return response.GetAccounts(), err
}

func allPages[T any](fetch func(page string) (items []T, next string, err error)) ([]T, error) {
	var all []T
	for page := ""; ; {
		items, next, err := fetch(page)
		if err != nil {
			return nil, err
		}
		if all, page = append(all, items...), next; page == "" {
			return all, nil
		}
	}
}
