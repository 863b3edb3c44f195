package appmaster

import (
	"context"
	"fmt"
	"io"
	"os"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/internal/segments"
	"github.com/bobbin-cluster/bobbin/internal/userstate"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// Manifest returns the application's [cm.Config.Manifest], which must not be changed.
func (c *Context) Manifest() []byte { return c.driver.config.Manifest }

// Checkpoint returns what this attempt or an earlier one last stored, or nothing.
func (c *Context) Checkpoint(ctx context.Context) ([]byte, error) {
	keeper, err := c.driver.keeper()
	if err != nil {
		return nil, err
	}
	return keeper.Checkpoint(ctx)
}

// SetCheckpoint stores up to 256 KiB for later attempts and for `bobbin app retry`: with the
// cluster if it keeps such things, and else in the user's state folder.
func (c *Context) SetCheckpoint(ctx context.Context, data []byte) error {
	if len(data) > api.MaxCheckpointBytes {
		return fmt.Errorf("a checkpoint of %d bytes is over the limit of %d", len(data), api.MaxCheckpointBytes)
	}
	keeper, err := c.driver.keeper()
	if err != nil {
		return err
	}
	return keeper.SetCheckpoint(ctx, data)
}

// Stdout returns the driver's, as a writer that keeps clear of the progress display.
func (c *Context) Stdout() io.Writer { return c.driver.display.Beside(os.Stdout) }

// Stderr is like [Context.Stdout].
func (c *Context) Stderr() io.Writer { return c.driver.display.Beside(os.Stderr) }

// Logs returns the two bounded logs that `bobbin logs` shows for an application whose cluster
// keeps none. They are nil if the cluster keeps the output of its executors. They are not
// safe for concurrent use.
func (c *Context) Logs() (stdout, stderr io.Writer) {
	if c.driver.clusterKeeper != nil {
		return nil, nil
	}
	folder, err := c.driver.ownFolder()
	if err != nil {
		return io.Discard, io.Discard
	}
	return folder.Log(segments.Stdout), folder.Log(segments.Stderr)
}

func (d *driver) keeper() (cm.Keeper, error) {
	if d.clusterKeeper != nil {
		return d.clusterKeeper, nil
	}
	return d.ownFolder()
}

// ownFolder makes the application's place in the user's state folder, on first use.
func (d *driver) ownFolder() (*userstate.Application, error) {
	d.folder.once.Do(func() {
		d.folder.app, d.folder.err = userstate.CreateApplication(d.environment.ApplicationID, d.config.Record(), d.config.Manifest)
		if d.folder.err != nil {
			d.log.Warn("the application cannot be retried, and its output is not kept", "error", d.folder.err)
		}
	})
	return d.folder.app, d.folder.err
}

func (d *driver) closeFolder(succeeded bool) error {
	if d.folder.once.Do(func() { d.folder.err = errClosed }); d.folder.app == nil {
		return nil
	}
	return d.folder.app.Close(succeeded)
}
