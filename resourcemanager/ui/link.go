package ui

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// SignInLink asks the leader for a link that signs a browser in as the token's holder.
func SignInLink(ctx context.Context, c *client.Client, token string) (string, error) {
	managers, err := c.Managers(ctx)
	if err != nil {
		return "", err
	}
	leader := slices.IndexFunc(managers, (*api.Manager).GetLeader)
	if leader < 0 {
		return "", errors.New("the resource managers have no leader")
	}
	config, err := auth.ClientConfig(c.Authority(), auth.RoleManager)
	if err != nil {
		return "", err
	}
	base := managers[leader].Http
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, base+ticketPath, nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	web := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
	response, err := web.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var answer struct{ Path string }
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.Path == "" {
		return "", fmt.Errorf("%s gave no sign-in link: %s", base, response.Status)
	}
	return base + answer.Path, nil
}
