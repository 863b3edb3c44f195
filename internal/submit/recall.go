package submit

import (
	"bytes"
	"context"
	"fmt"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/internal/exit"
	"github.com/bobbin-cluster/bobbin/internal/userstate"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// Record is what an application that did not succeed has left for a retry.
type Record struct {
	Config     *cm.Config
	Checkpoint []byte
}

// Recall finds an ended application's record, in the user's state folder or else on the cluster.
func Recall(ctx context.Context, profile, id string) (r Record, err error) {
	local := userstate.FindApplication(id)
	if local == nil {
		return recallFromCluster(ctx, profile, id)
	}
	if err := checkRetriable(id, !local.Running(), local.Succeeded()); err != nil {
		return r, err
	}
	record, manifest, err := local.Record()
	if err != nil {
		return r, err
	}
	if r.Config, err = cm.ParseRecord(record); err != nil {
		return r, err
	}
	r.Config.Manifest = manifest
	r.Checkpoint, err = local.Checkpoint(ctx)
	return r, err
}

// NotKept is the error for an id that is no cluster's and is not in the user's state folder.
func NotKept(id string) error {
	return exit.Usagef("%q is neither an id such as application_1700000000000_0001 nor one of your latest runs on this machine", id)
}

func recallFromCluster(ctx context.Context, profile, id string) (r Record, err error) {
	if _, err := api.ParseApplicationID(id); err != nil {
		return r, NotKept(id)
	}
	c, err := client.Connect(client.Options{Profile: profile})
	if err != nil {
		return r, err
	}
	defer c.Close()
	app, err := c.Status(ctx, id)
	if err != nil {
		return r, err
	}
	if err := checkRetriable(id, app.State.Ended(), app.FinalStatus == api.FinalStatus_FINAL_STATUS_SUCCEEDED); err != nil {
		return r, err
	}
	kept, err := c.Record(ctx, id)
	if err != nil {
		return r, err
	}
	if len(kept.Record) == 0 {
		return r, fmt.Errorf("%s was not started by `bobbin run`, `stream` or `submit`, so only its own client can submit it again", id)
	}
	if r.Config, err = cm.ParseRecord(kept.Record); err != nil {
		return r, err
	}
	r.Checkpoint, r.Config.Profile = kept.Checkpoint, profile
	if kept.ManifestSha256 != "" {
		var manifest bytes.Buffer
		err = c.Download(ctx, "", kept.ManifestSha256, &manifest)
		r.Config.Manifest = manifest.Bytes()
	}
	return r, err
}

func checkRetriable(id string, ended, succeeded bool) error {
	switch {
	case !ended:
		return fmt.Errorf("%s is still running; only one that has ended can be retried", id)
	case succeeded:
		return fmt.Errorf("%s succeeded, so there is nothing to retry", id)
	}
	return nil
}
