package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// missingPeer is the exit code of a script that lacks something to install or run its peer.
const missingPeer = 127

// results holds every figure of a run, Bobbin's and its peers', by name.
type results map[string]*figure

// runPeer runs a shell command that prints figures, and adds them. A checksum among them must be the wanted one.
func (o *options) runPeer(ctx context.Context, text, checksum string, all results, stdout, stderr io.Writer) error {
	var said bytes.Buffer
	err := o.repeat(func() error {
		peer := exec.CommandContext(ctx, "sh", "-c", text)
		peer.Env = append(os.Environ(), "DATA_DIR="+o.data)
		peer.Stdout, peer.Stderr, peer.WaitDelay = io.MultiWriter(stdout, &said), stderr, 30*time.Second
		peer.Cancel = func() error { return peer.Process.Signal(syscall.SIGTERM) }
		return peer.Run()
	})
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == missingPeer {
		return nil
	} else if err != nil {
		return fmt.Errorf("peer %q: %w", text, err)
	}
	found := results{}
	for line := range strings.Lines(said.String()) {
		name, rest, _ := strings.Cut(strings.TrimSpace(line), "\t")
		text, unit, _ := strings.Cut(rest, "\t")
		if strings.HasSuffix(name, ".checksum") && checksum != "" && text != checksum {
			return fmt.Errorf("%s is %s, and should be %s", name, text, checksum)
		}
		if value, err := strconv.ParseFloat(text, 64); err == nil {
			if found[name] == nil {
				found[name] = &figure{name: name, unit: unit}
			}
			found[name].values = append(found[name].values, value)
		}
	}
	for name, f := range found {
		all[name] = f
	}
	return nil
}
