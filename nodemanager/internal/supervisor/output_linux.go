package supervisor

import (
	"errors"
	"io"
	"os"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/segments"
)

// logPipe copies one of the program's streams to its log.
type logPipe struct {
	input, output *os.File
	done          chan error
}

func (j *job) newLogPipe(stream string, failures chan<- struct{}) (*logPipe, error) {
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	if j.Credential != nil {
		// Opening /dev/stdout takes the pipe's owner; all else works without.
		_ = input.Chown(int(j.Credential.Uid), int(j.Credential.Gid))
	}
	pipe := &logPipe{input, output, make(chan error, 1)}
	go func() {
		defer output.Close()
		log := segments.NewWriter(j.LogDir, stream, j.LogLimitBytes)
		err := copyLazily(log, output)
		if err = errors.Join(err, log.Close()); err != nil {
			failures <- struct{}{}
		}
		pipe.done <- err
	}()
	return pipe, nil
}

// copyLazily allocates a large buffer only for a program that has much to say.
func copyLazily(to io.Writer, from io.Reader) error {
	for buffer := make([]byte, 512); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return nil //nolint:nilerr // The end of the pipe, or finish's deadline.
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return err
		}
		if n == len(buffer) && n < 64<<10 {
			buffer = make([]byte, 64<<10)
		}
	}
}

// finish waits for the last output. The deadline is for a pipe that was passed out of the tree.
func (p *logPipe) finish() error {
	_ = p.input.Close()
	_ = p.output.SetReadDeadline(time.Now().Add(10 * time.Second))
	return <-p.done
}
