package rest

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/gateway"
	"github.com/bobbin-cluster/bobbin/internal/httpd"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// discoveryTimeout makes the call fail soon without a leader. Prometheus then keeps the targets that it has.
const discoveryTimeout = 10 * time.Second

type targetGroup struct {
	Targets []string          `json:"targets"`
	Labels  map[string]string `json:"labels"`
}

// targets is Prometheus's HTTP service discovery.
func targets(c *gateway.Call) error {
	ctx, cancel := context.WithTimeout(c.Context(), discoveryTimeout)
	defer cancel()
	all, err := c.Cluster.Targets(ctx)
	if err != nil {
		return err
	}
	groups := []targetGroup{}
	for _, target := range all {
		base, err := url.Parse(target.GetHttp())
		if err != nil || base.Host == "" {
			continue
		}
		labels := map[string]string{"__scheme__": base.Scheme, "role": target.GetRole(), "instance": target.GetName()}
		if target.GetRole() == api.DriverTarget {
			labels["__param_"+httpd.TargetParameter] = target.GetName()
		}
		groups = append(groups, targetGroup{[]string{base.Host}, labels})
	}
	return c.Reply(http.StatusOK, groups)
}
