package applogs

import (
	"fmt"
	"io"
	"sync"

	"github.com/bobbin-cluster/bobbin/internal/text"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// printer joins many streams into one, with a heading wherever the source changes, as tail does.
type printer struct {
	out  io.Writer
	only *api.LogStream
	bare bool // there is one source, which needs no heading

	mu      sync.Mutex
	heading string
	midLine bool
}

func (p *printer) print(o client.Output, node string) error {
	if p.only != nil && *p.only != o.Stream {
		return nil
	}
	stream := "stdout"
	if o.Stream == api.LogStream_LOG_STREAM_STDERR {
		stream = "stderr"
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var notes string
	if heading := fmt.Sprintf("==> %s %s on %s <==\n", o.Container, stream, text.Line(node)); heading != p.heading && !p.bare {
		p.heading, notes = heading, heading
	}
	if o.DroppedBytes > 0 {
		notes += o.Cut()
	}
	if notes != "" && p.midLine {
		notes = "\n" + notes
	}
	piece := append([]byte(notes), o.Data...)
	if len(piece) > 0 {
		p.midLine = piece[len(piece)-1] != '\n'
	}
	_, err := p.out.Write(piece)
	return err
}
