package leader

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/text"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/scheduler"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
)

// Bounds on what callers may have the leader keep.
const (
	maxSpecBytes     = 256 << 10
	maxNodeInfoBytes = 8 << 10
	maxAskBytes      = 64 << 10
	maxExcludedBytes = 1 << 20
	maxNameBytes     = 256
	maxURLBytes      = 2048
	maxTags          = 16
	maxAttempts      = 100
	maxProgressItems = 64
	maxEventBytes    = 64 << 10
	maxReasonBytes   = 1024
	maxDuration      = 100 * 365 * 24 * time.Hour
)

func invalid(err error) error { return status.Error(codes.InvalidArgument, err.Error()) }

func tooLarge(what string, size, limit int) error {
	if size <= limit {
		return nil
	}
	return fmt.Errorf("%s takes %d bytes, and the limit is %s", what, size, units.FormatSize(int64(limit)))
}

func require(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func validMilliseconds(ms int64) bool { return ms >= 0 && ms <= maxDuration.Milliseconds() }

// CheckSubmit refuses a request that no cluster would take.
func CheckSubmit(request *api.SubmitRequest) error {
	spec := request.GetSpec()
	encoded, err := proto.Marshal(request) // A door other than gRPC may bring text that is not UTF-8.
	err = cmp.Or(
		err,
		require(spec != nil, "the submit describes no application"),
		require(request.GetRequestId() != "" || request.GetApplicationId() != "", "the submit has no request id"),
		tooLarge("the request id", len(request.GetRequestId()), maxNameBytes),
		tooLarge("the application, with its arguments and environment,", len(encoded)-len(spec.GetRecord()), maxSpecBytes),
		tooLarge("the application's record", len(spec.GetRecord()), maxSpecBytes),
		tooLarge("the application's name", len(spec.GetName()), maxNameBytes),
		tooLarge("the application's type", len(spec.GetType()), maxNameBytes),
		require(len(spec.GetTags()) <= maxTags, "the application has %d tags, and the limit is %d", len(spec.GetTags()), maxTags),
		tooLarge("the list of tags", len(strings.Join(spec.GetTags(), "")), maxURLBytes),
		require(spec.GetMaxAttempts() >= 0 && spec.GetMaxAttempts() <= maxAttempts, "attempts must be between 1 and %d, not %d", maxAttempts, spec.GetMaxAttempts()),
		require(validMilliseconds(spec.GetStartDeadlineMs()) && validMilliseconds(spec.GetLifetimeMs()), "a deadline or a lifetime must be between 0 and 100 years"),
		checkTemplate("master", spec.GetMaster()),
		checkExecutors(spec.GetExecutors(), nil),
	)
	if size := spec.GetExecutorSize(); err == nil && size != nil {
		err = checkSize("executor", size)
	}
	if err != nil {
		return invalid(err)
	}
	return nil
}

func checkSize(of string, size *api.Resources) error {
	if err := size.Validate(); err != nil {
		return fmt.Errorf("the %s's size: %w", of, err)
	}
	return nil
}

func checkTemplate(of string, template *api.ContainerTemplate) error {
	if template == nil {
		return nil
	}
	return cmp.Or(
		checkSize(of, template.GetSize()),
		require(len(template.GetLaunch().GetArgv()) > 0, "the %s has no command", of),
		tooLarge("the "+of+"'s command, with its environment,", proto.Size(template), maxSpecBytes),
	)
}

func checkExecutors(executors, earlier *api.Executors) error {
	count := executors.GetCount()
	return cmp.Or(
		require(count >= 0 && count <= scheduler.MaxAskCount, "executors must number between 0 and %d, not %d", scheduler.MaxAskCount, count),
		require(count == 0 || executors.GetTemplate() != nil || earlier.GetTemplate() != nil, "executors are wanted, but there is no template for them"),
		checkTemplate("executor", executors.GetTemplate()),
	)
}

func checkAllocate(request *api.AllocateRequest, record *state.Application) error {
	for _, ask := range request.GetAsks() {
		if ask.GetId() > api.MaxAskID {
			return fmt.Errorf("an ask's id must be at most %d, not %d", api.MaxAskID, ask.GetId())
		}
		if err := tooLarge("an ask", proto.Size(ask), maxAskBytes); err != nil {
			return err
		}
	}
	if executors := request.GetExecutors(); executors != nil {
		if err := checkExecutors(executors, record.Executors); err != nil {
			return err
		}
	}
	if request.GetCursor().GetGrant() > record.LastContainer || request.GetCursor().GetCompletion() > record.LastCompletion {
		return errors.New("the master has seen grants that this cluster does not know: was it restored from a backup?")
	}
	return cmp.Or(
		tooLarge("the tracking URL", len(request.GetTrackingUrl()), maxURLBytes),
		tooLarge("the master's host", len(request.GetHost()), maxNameBytes),
		tooLarge("the list of excluded nodes", proto.Size(request.GetExcluded()), maxExcludedBytes),
	)
}

func checkNodeInfo(id string, info *api.NodeInfo) error {
	if info == nil {
		return errors.New("a node's first report must hold its registration")
	}
	return cmp.Or(
		require(info.GetId() == id, "the node calls itself %.80q, but its certificate names %q", info.GetId(), id),
		checkSize("node", info.GetCapacity()),
		tooLarge("the node's registration", proto.Size(info), maxNodeInfoBytes),
	)
}

// clipProgress keeps the latest items. Progress is only for show, so too much of it is no error.
func clipProgress(progress *api.Progress) *api.Progress {
	clipped := &api.Progress{WaitingReason: text.Clip(progress.GetWaitingReason(), maxReasonBytes)}
	for _, item := range progress.GetItems()[max(0, len(progress.GetItems())-maxProgressItems):] {
		clipped.Items = append(clipped.Items, &api.ProgressItem{
			Label: text.Clip(item.GetLabel(), maxNameBytes), Done: item.GetDone(), Running: item.GetRunning(), Failed: item.GetFailed(), Total: item.GetTotal(),
		})
	}
	return clipped
}
