package client

import (
	"context"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// Queues reports on every queue, parents first.
func (c *Client) Queues(ctx context.Context) ([]*api.QueueStatus, error) {
	response, err := api.NewQueuesClient(c.Leader()).ListQueues(ctx, &api.ListQueuesRequest{})
	return response.GetQueues(), err
}

// QueueStatus reports on one queue, with its settings and users.
func (c *Client) QueueStatus(ctx context.Context, name string) (*api.QueueStatus, error) {
	return api.NewQueuesClient(c.Leader()).GetQueue(ctx, &api.GetQueueRequest{Name: name})
}

// ApplyQueues replaces the queue file, whole or not at all, and returns what that changes.
func (c *Client) ApplyQueues(ctx context.Context, request *api.ApplyQueuesRequest) ([]string, error) {
	response, err := api.NewQueuesClient(c.Leader()).ApplyQueues(ctx, request)
	return response.GetChanges(), err
}

// ExportQueues returns the queue file in force, which is empty if none has been applied.
func (c *Client) ExportQueues(ctx context.Context) ([]byte, error) {
	response, err := api.NewQueuesClient(c.Leader()).ExportQueues(ctx, &api.ExportQueuesRequest{})
	return response.GetText(), err
}
