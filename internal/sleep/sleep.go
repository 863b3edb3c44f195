// Package sleep is time.Sleep that a context can cut short.
package sleep

import (
	"context"
	"time"
)

// For returns nil after the duration, or the context's error as soon as it has one.
func For(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}
