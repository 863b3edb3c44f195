package localize

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"github.com/bobbin-cluster/bobbin/internal/storage"
)

// HelperOpener returns an OpenURL that leaves the reading to a process with the requester's
// account and environment, so that the node manager's own rights never come into it. The
// process is this binary with the given arguments and the URL, and must call WriteURL.
func HelperOpener(args ...string) func(context.Context, Requester, string) (io.ReadCloser, Source, error) {
	return func(ctx context.Context, requester Requester, url string) (io.ReadCloser, Source, error) {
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
			return nil, Source{}, err
		}
		h := &helper{command: command, output: bufio.NewReader(pipe)}
		h.wait = sync.OnceValue(func() error {
			err := command.Wait()
			if text := strings.TrimSpace(complaint.String()); err != nil && text != "" {
				return errors.New(strings.TrimPrefix(text, "bobbin: "))
			}
			return err
		})
		var source Source
		line, err := h.output.ReadSlice('\n')
		if err == nil {
			err = json.Unmarshal(line, &source)
		}
		if err != nil {
			_ = pipe.Close()
			return nil, Source{}, cmp.Or(h.wait(), err)
		}
		return h, source, nil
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
