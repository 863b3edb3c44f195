package rmapp

import (
	"context"
	"errors"
	"fmt"
	"strings"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/backend"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// Master is the part of a backend whose driver is itself the application master.
type Master struct {
	*backend.Endpoint
	Driver  cm.Driver
	Link    *Link
	Session *client.MasterSession
}

// Register opens the session of the attempt whose credential the client holds.
func (m *Master) Register(ctx context.Context, attempt *client.Client) (cm.Attempt, error) {
	var err error
	if m.Session, err = attempt.RegisterMaster(ctx, client.MasterOptions{}); err != nil {
		return cm.Attempt{}, err
	}
	registered := m.Session.Registered()
	return cm.Attempt{ApplicationID: registered.ApplicationId, Number: int(registered.Attempt), Keeper: m.Session}, nil
}

// OpenPort opens the endpoint, and describes the executors that will call it.
func (m *Master) OpenPort() (*api.ContainerTemplate, error) {
	host, err := m.Link.DriverHost()
	if err != nil {
		return nil, err
	}
	contact, err := m.Listen(host)
	if err != nil {
		return nil, err
	}
	return m.Link.ExecutorTemplate(m.Endpoint, contact), nil
}

// Hear passes the resource manager's news on to the endpoint.
func (m *Master) Hear(news *api.AllocateResponse) { Relay(news, m.Driver, m.Endpoint) }

// Serve hands each batch of news to hear until the session is over, which stops the driver.
func (m *Master) Serve(hear func(*api.AllocateResponse)) {
	for news := range m.Session.Events() {
		hear(news)
	}
	if err := m.Session.Err(); errors.Is(err, client.ErrAttemptOver) {
		m.Driver.Fail(fmt.Errorf("%w: %w", cm.ErrKilled, err))
	} else if err != nil {
		m.Driver.Fail(err)
	}
}

// ReportProgress shows progress to whoever watches the application.
func (m *Master) ReportProgress(progress cm.Progress) {
	if m.Session != nil {
		m.Session.SetProgress(EncodeProgress(progress))
	}
}

// ConfirmAttempt asks the resource manager.
func (m *Master) ConfirmAttempt(ctx context.Context) error { return m.Session.Confirm(ctx) }

// Stop ends the application. A driver in a container that was told to stop says nothing,
// and leaves it to the resource manager whether there is another attempt.
func (m *Master) Stop(ctx context.Context, outcome cm.Outcome) (err error) {
	m.Dismiss(ctx)
	defer m.Close()
	if m.Link != nil {
		defer m.Link.Close()
	}
	if m.Session == nil {
		return nil
	}
	defer m.Session.Close()
	if outcome.Killed && (m.Driver.Config().DeployMode == cm.ClusterMode || m.Session.Err() != nil) {
		return nil
	}
	return m.Session.FinishWith(ctx, m.Link.FinishRequest(ctx, m.Driver, outcome))
}

// Relay turns news of containers into news of executors.
func Relay(news *api.AllocateResponse, driver cm.Driver, endpoint *backend.Endpoint) {
	for _, notice := range news.Notices {
		cause := strings.ToLower(strings.TrimPrefix(notice.Cause.String(), "EXIT_CAUSE_"))
		endpoint.Warned(cm.ExecutorID(notice.ContainerId), "it is being "+cause)
	}
	for _, completion := range news.Completions {
		exit := completion.Exit
		// A faulty node must count, or it would be tried for ever.
		loss := cm.Loss{Reason: exit.Text(), Blameless: exit.Blameless() && exit.Cause != api.ExitCause_EXIT_CAUSE_NODE_FAULT}
		if exit.GetCause() == api.ExitCause_EXIT_CAUSE_NODE_LOST {
			loss.Node = completion.NodeId
		}
		endpoint.Exited(cm.ExecutorID(completion.ContainerId), loss)
	}
	for _, refusal := range news.Refusals {
		driver.Fail(fmt.Errorf("the cluster refuses the executors: %s", refusal.Reason))
	}
}
