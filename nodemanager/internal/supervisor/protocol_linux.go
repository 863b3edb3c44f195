// Package supervisor runs a container's program under a small process that outlives the node
// manager. A supervisor is the subreaper of everything that the program starts, so it knows when
// the whole tree is gone; it also caps the logs, and writes the exit code down.
//
// It is the node manager's own binary, started again. It takes one container at a time, and
// further ones for as long as its node manager lives, which spreads the cost of starting it.
package supervisor

import (
	"encoding/json"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/cgroup"
	"github.com/bobbin-cluster/bobbin/internal/proc"
)

// Launch is everything that a supervisor needs to run a program.
type Launch struct {
	Argv, Env     []string
	Dir           string
	Credential    *syscall.Credential // nil to run as the supervisor's own account
	Group, Leaf   cgroup.Group        // the container's, and the one in it where the program starts
	Journal       string              // the file to which each Report is appended
	LogDir        string
	LogLimitBytes int64         // for each of the two streams
	Grace         time.Duration // between TERM and KILL
}

// request is a message to a supervisor. One without a launch stops the current program.
type request struct{ Launch *Launch }

// Report is one step of a launch, in the order of the fields. A later version of the node
// manager reads these from the journal, so fields may be added but never changed.
type Report struct {
	Taken   bool     `json:"taken,omitempty"` // from here on, the program may have run
	Program *proc.ID `json:"program,omitempty"`
	Outcome *Outcome `json:"outcome,omitempty"` // the whole tree is gone
}

// Outcome is how a program ended.
type Outcome struct {
	Code        int            `json:"code"`
	Signal      syscall.Signal `json:"signal,omitempty"`
	Interrupted bool           `json:"interrupted,omitempty"` // it was still running when told to stop
	NotStarted  string         `json:"notStarted,omitempty"`  // why it could not be executed
	Fault       string         `json:"fault,omitempty"`       // what the node ran out of
}

// Append adds a line to a journal in a single write, so that two processes can share the file.
// It does not sync: a journal only matters while its machine stays up.
func Append[Entry any](journal string, entry Entry) error {
	line, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(journal, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// The newline comes first, to set the entry apart from one that a full disk cut short.
	_, err = file.Write(append([]byte{'\n'}, line...))
	return errors.Join(err, file.Close())
}

// Exhausted reports whether an error comes from the node running out of something, and not from the container.
func Exhausted(err error) bool {
	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case syscall.ENOSPC, syscall.EDQUOT, syscall.EROFS, syscall.EIO, syscall.EMFILE, syscall.ENFILE, syscall.EAGAIN:
		return true
	default:
		return false
	}
}
