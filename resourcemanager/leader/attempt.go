package leader

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

// Checkpoint returns what the application last stored. It fails unless the caller's attempt is current.
func (l *Leader) Checkpoint(caller auth.Principal) (*api.Checkpoint, error) {
	record, err := l.currentAttempt(caller)
	if err != nil {
		return nil, err
	}
	return &api.Checkpoint{Data: record.Checkpoint, Sequence: record.Attempt().CheckpointSequence}, nil
}

// SetCheckpoint stores a checkpoint, unless the attempt has stored a later one.
func (l *Leader) SetCheckpoint(caller auth.Principal, checkpoint *api.Checkpoint) error {
	record, err := l.currentAttempt(caller)
	if err != nil {
		return err
	}
	if size := len(checkpoint.GetData()); size > api.MaxCheckpointBytes {
		return invalid(tooLarge("the checkpoint", size, api.MaxCheckpointBytes))
	}
	if checkpoint.GetSequence() == 0 {
		return invalid(errors.New("a checkpoint's sequence counts from 1"))
	}
	l.do(&statepb.Op{Change: &statepb.Op_SetCheckpoint{SetCheckpoint: &statepb.SetCheckpoint{App: record.App, Checkpoint: checkpoint}}})
	return nil
}

// Finish ends an application as its master reports.
func (l *Leader) Finish(caller auth.Principal, request *api.FinishRequest) error {
	record, attempt, err := l.attemptOf(caller)
	switch result := request.GetStatus(); {
	case err != nil:
		return err
	case record.Outcome.GetByMaster() && record.Attempt().Number == attempt:
		return nil
	case !record.Current(attempt):
		return l.attemptOver(record, attempt)
	case result < api.FinalStatus_FINAL_STATUS_SUCCEEDED || result > api.FinalStatus_FINAL_STATUS_KILLED:
		return invalid(fmt.Errorf("an application cannot finish as %s", result.Text()))
	case len(request.GetTrackingUrl()) > maxURLBytes:
		return invalid(tooLarge("the tracking URL", len(request.TrackingUrl), maxURLBytes))
	}
	l.end(&statepb.End{
		App: record.App, Status: request.Status, ExitCode: request.ExitCode, Diagnostics: request.Diagnostics,
		ByMaster: true, EventLogSha256: request.EventLogSha256, TrackingUrl: request.TrackingUrl, Progress: request.Progress,
	})
	return nil
}

// ConfirmAttempt fails unless the caller is the master of a current attempt.
func (l *Leader) ConfirmAttempt(caller auth.Principal) error {
	_, err := l.currentAttempt(caller)
	return err
}

func (l *Leader) attemptOf(caller auth.Principal) (*state.Application, uint32, error) {
	id, err := api.ParseAttemptID(caller.Attempt)
	if caller.Role != auth.RoleAttempt || err != nil {
		return nil, 0, status.Errorf(codes.PermissionDenied, "%s is not an application's master", caller)
	}
	record, err := l.findID(id.Application)
	if err != nil {
		return nil, 0, status.Error(codes.FailedPrecondition, status.Convert(err).Message())
	}
	return record, id.Number, nil
}

func (l *Leader) currentAttempt(caller auth.Principal) (*state.Application, error) {
	record, attempt, err := l.attemptOf(caller)
	if err == nil && !record.Current(attempt) {
		return nil, l.attemptOver(record, attempt)
	}
	return record, err
}

func (l *Leader) attemptOver(record *state.Application, attempt uint32) error {
	id := record.ID()
	if attempt != record.Attempt().Number {
		return status.Errorf(codes.FailedPrecondition, "attempt %d of %s is over: attempt %d took its place", attempt, id, record.Attempt().Number)
	}
	why, _, _ := strings.Cut(record.Outcome.GetDiagnostics(), "\n")
	if why != "" {
		why = ": " + why
	}
	return status.Errorf(codes.FailedPrecondition, "%s has ended as %s%.500s", id, record.State().Text(), why)
}
