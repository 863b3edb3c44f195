package hadoopipc

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"testing"
	"time"
)

func TestUnfinishedFramesPastACallersShareEndAConnection(t *testing.T) {
	dial := serve(t, newServer(time.Hour), false)
	unfinished := append(binary.BigEndian.AppendUint32(nil, MaxFrameBytes), make([]byte, MaxFrameBytes-1)...)
	const connections = 8
	endings := make(chan error, connections)
	for range connections {
		socket := dial()
		connect(t, socket, false)
		go func() {
			_, _ = socket.Write(unfinished) // The read tells.
			_, err := io.Copy(io.Discard, socket)
			endings <- err
		}()
	}
	if err := <-endings; errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("every connection was kept")
	}
}

func TestFinishedCallsGiveTheirMemoryBack(t *testing.T) {
	c := connect(t, serve(t, newServer(0), false)(), false)
	for range 40 {
		echo(t, c, make([]byte, 2<<20))
	}
}
