package localize

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"github.com/bobbin-cluster/bobbin/internal/storage"

	// The stores must have registered before init runs.
	_ "github.com/bobbin-cluster/bobbin/internal/storage/hdfs"
	_ "github.com/bobbin-cluster/bobbin/internal/storage/s3"
)

// helperName is the argv[0] that makes a binary write out the URL in argv[1].
const helperName = "bobbin-fetch"

func init() {
	if len(os.Args) != 2 || os.Args[0] != helperName {
		return
	}
	if err := writeURL(context.Background(), os.Args[1], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// openURL leaves the reading to a process with the requester's account and environment, so that
// the node manager's own rights never come into it.
func openURL(ctx context.Context, requester Requester, url string) (io.ReadCloser, source, error) {
	command := exec.CommandContext(ctx, "/proc/self/exe", url)
	var complaint bytes.Buffer
	command.Args[0], command.Dir, command.Stderr = helperName, "/", &complaint
	command.Env = storageVariables(requester.Env)
	command.SysProcAttr = &syscall.SysProcAttr{Credential: requester.Account.Credential()}
	pipe, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return nil, source{}, err
	}
	h := &helper{command: command, output: bufio.NewReader(pipe)}
	h.wait = sync.OnceValue(func() error {
		err := command.Wait()
		if text := strings.TrimSpace(complaint.String()); err != nil && text != "" {
			return errors.New(text)
		}
		return err
	})
	var found source
	line, err := h.output.ReadSlice('\n')
	if err == nil {
		err = json.Unmarshal(line, &found)
	}
	if err != nil {
		_ = pipe.Close()
		return nil, source{}, cmp.Or(h.wait(), err)
	}
	return h, found, nil
}

// storageVariables keeps the rest of a user's variables from steering the helper. USER and
// HOME are how it knows an account that is not in the password file.
func storageVariables(env []string) []string {
	kept := []string{}
	for _, assignment := range env {
		for _, name := range append([]string{"USER", "HOME"}, storage.Variables...) {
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
