package appmaster

import (
	"context"
	"fmt"
	"os"
	"time"
)

// Credentials are short-lived secrets that tasks need, such as an object store's session keys.
type Credentials struct {
	// Variables are set in the environment of the driver and of every executor.
	Variables map[string]string
	// Expires is when they stop working. The zero time means never.
	Expires time.Time
}

// leastRenewalWait keeps a source that fails, or that issues stale credentials, from being flooded.
const leastRenewalWait = 50 * time.Millisecond

// RenewCredentials calls issue now, and again whenever three quarters of the last
// credentials' remaining life has passed, for as long as the driver runs. Tasks that start
// after a call see its variables. If credentials expire with no renewal, the driver fails.
func (c *Context) RenewCredentials(issue func(context.Context) (Credentials, error)) error {
	d := c.driver
	current, err := d.installCredentials(issue)
	if err != nil {
		return fmt.Errorf("obtaining credentials: %w", err)
	}
	go func() {
		for !current.Expires.IsZero() {
			select {
			case <-d.ctx.Done():
				return
			case <-time.After(max(time.Until(current.Expires)/4*3, leastRenewalWait)):
			}
			next, err := d.installCredentials(issue)
			switch {
			case err == nil:
				current = next
			case time.Now().Before(current.Expires):
				d.log.Warn("credentials were not renewed", "expires", current.Expires, "error", err)
			default:
				d.Fail(fmt.Errorf("the credentials have expired, and renewing them failed: %w", err))
			}
		}
	}()
	return nil
}

func (d *driver) installCredentials(issue func(context.Context) (Credentials, error)) (Credentials, error) {
	credentials, err := issue(d.ctx)
	if err != nil {
		return credentials, err
	}
	for name, value := range credentials.Variables {
		if err := os.Setenv(name, value); err != nil {
			return credentials, fmt.Errorf("setting $%s: %w", name, err)
		}
	}
	d.Post(func() { d.backend.SetCredentials(credentials.Variables) })
	return credentials, nil
}
