package rmapp

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"slices"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// Submit has the cluster start the program as the driver.
func Submit(ctx context.Context, config *cm.Config, addresses []string) (cm.Application, error) {
	encodedConfig, err := json.Marshal(config)
	if err != nil {
		return nil, err
	}
	link, err := Dial(ctx, config, client.Options{Profile: config.Profile, Addresses: addresses})
	if err != nil {
		return nil, err
	}
	encodedFiles, _ := json.Marshal(link.files) //nolint:errchkjson // Strings and flags always encode.
	env := map[string]string{}
	maps.Copy(env, config.Env)
	env[cm.EnvRole], env[cm.EnvConfig], env[envFiles] = cm.RoleDriver, string(encodedConfig), string(encodedFiles)
	spec := link.Spec()
	spec.Master = link.Template(&api.Resources{Cores: 1, MemoryBytes: config.Driver.MemoryBytes}, env)
	if link.manifestHash != "" {
		spec.Master.Launch.Files = append(slices.Clone(link.files), &api.LocalFile{Name: manifestName, Sha256: link.manifestHash})
	}
	accepted, err := link.Submit(ctx, spec)
	if err != nil {
		_ = link.Close()
		return nil, err
	}
	return application{link.Client, accepted.ApplicationId}, nil
}

type application struct {
	*client.Client
	id string
}

func (a application) ID() string { return a.id }

func (a application) Kill(ctx context.Context) error {
	_, err := a.Client.Kill(ctx, a.id)
	return err
}

func (a application) Follow(ctx context.Context, stdout, stderr io.Writer, report func(cm.Progress)) (cm.Outcome, error) {
	app, err := a.FollowMasters(ctx, a.id, stdout, stderr, func(app *api.Application) { report(progressOf(app)) })
	if err != nil {
		return cm.Outcome{}, err
	}
	return cm.Outcome{
		ExitCode: int(app.ExitCode), Diagnostics: app.Diagnostics, Killed: app.State == api.ApplicationState_APPLICATION_STATE_KILLED,
	}, nil
}

// progressOf gives a reason for waiting only if the master or its tasks are held up: an
// application that would merely like more executors is not waiting.
func progressOf(app *api.Application) (progress cm.Progress) {
	tasksWait := app.GetProgress().GetWaitingReason()
	if tasksWait != "" || app.State == api.ApplicationState_APPLICATION_STATE_ACCEPTED {
		progress.Waiting = cmp.Or(app.WaitingReason, tasksWait)
	}
	for _, item := range app.GetProgress().GetItems() {
		progress.Stages = append(progress.Stages, cm.StageProgress{
			Label: item.Label, Done: int(item.Done), Running: int(item.Running), Failed: int(item.Failed), Total: int(item.Total),
		})
	}
	return progress
}

// EncodeProgress is progress as the resource manager carries it.
func EncodeProgress(progress cm.Progress) *api.Progress {
	encoded := &api.Progress{WaitingReason: api.ClipDiagnostics(progress.Waiting), RecentEvents: progress.RecentEvents}
	work := progress.Work
	encoded.Work = &api.Work{
		SucceededTasks: work.SucceededTasks, FailedTasks: work.FailedTasks, TaskMs: work.TaskTime.Milliseconds(),
		InputBytes: work.InputBytes, OutputBytes: work.OutputBytes,
		ShuffleReadBytes: work.ShuffleReadBytes, ShuffleWrittenBytes: work.ShuffleWrittenBytes, SpilledBytes: work.SpilledBytes,
	}
	for _, stage := range progress.Stages {
		encoded.Items = append(encoded.Items, &api.ProgressItem{
			Label: api.ClipDiagnostics(stage.Label),
			Done:  int64(stage.Done), Running: int64(stage.Running), Failed: int64(stage.Failed), Total: int64(stage.Total),
		})
	}
	return encoded
}
