package localize

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"github.com/bobbin-cluster/bobbin/internal/storage"
)

// WriteURL is the work of the helper process that HelperOpener starts. It writes a line with
// the version of a file, then the file.
func WriteURL(ctx context.Context, url string, to io.Writer) error {
	path, err := storage.Process.Resolve(url, "/")
	if err != nil {
		return err
	}
	info, err := path.Stat(ctx)
	if err != nil {
		return err
	} else if info.Kind != storage.Regular {
		return fmt.Errorf("%s is not a file", path.Quoted())
	}
	file, err := path.Open(ctx)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := fmt.Fprintln(to, info.Size, info.Modified.UnixNano()); err != nil {
		return err
	}
	if n, err := io.Copy(to, file); err != nil || n == info.Size {
		return err
	}
	return fmt.Errorf("%s changed while it was read", path.Quoted())
}

// HelperOpener returns an OpenURL that leaves the reading to a process with the requester's
// account and environment, so that the node manager's own rights never come into it. The
// process is this binary with the given arguments and the URL, and must call WriteURL.
func HelperOpener(args ...string) func(context.Context, Requester, string) (io.ReadCloser, string, error) {
	return func(ctx context.Context, requester Requester, url string) (io.ReadCloser, string, error) {
		command := exec.CommandContext(ctx, "/proc/self/exe", append(args[:len(args):len(args)], url)...)
		var complaint bytes.Buffer
		command.Dir, command.Stderr = "/", &complaint
		command.Env = storageVariables(requester.Env)
		command.SysProcAttr = &syscall.SysProcAttr{Credential: requester.Account.Credential()}
		pipe, err := command.StdoutPipe()
		if err == nil {
			err = command.Start()
		}
		if err != nil {
			return nil, "", err
		}
		h := &helper{command: command, output: bufio.NewReader(pipe)}
		h.wait = sync.OnceValue(func() error {
			err := command.Wait()
			if text := strings.TrimSpace(complaint.String()); err != nil && text != "" {
				return errors.New(strings.TrimPrefix(text, "bobbin: "))
			}
			return err
		})
		version, err := h.output.ReadSlice('\n')
		if err != nil {
			_ = pipe.Close()
			if failure := h.wait(); failure != nil {
				err = failure
			}
			return nil, "", err
		}
		return h, string(version), nil
	}
}

// storageVariables keeps the rest of a user's variables from steering the helper.
func storageVariables(env []string) []string {
	kept := []string{}
	for _, assignment := range env {
		for _, name := range append([]string{"USER"}, storage.Variables...) {
			if strings.HasPrefix(assignment, name+"=") {
				kept = append(kept, assignment)
			}
		}
	}
	return kept
}

type helper struct {
	command *exec.Cmd
	output  *bufio.Reader
	wait    func() error
}

func (h *helper) Read(data []byte) (int, error) {
	n, err := h.output.Read(data)
	if errors.Is(err, io.EOF) {
		if failure := h.wait(); failure != nil {
			return n, failure
		}
	}
	return n, err
}

func (h *helper) Close() error {
	_ = h.command.Process.Kill()
	_ = h.wait() // Either Read has returned it, or we caused it.
	return nil
}
