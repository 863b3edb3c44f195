package api

import (
	"fmt"
	"strconv"
	"strings"
)

// ApplicationID names an application, as in application_1798866343000_0007.
type ApplicationID struct {
	Cluster int64 // when the leader that accepted it took over, in Unix milliseconds
	Number  uint32
}

// AttemptID names one try at running an application's master, as in
// appattempt_1798866343000_0007_000001.
type AttemptID struct {
	Application ApplicationID
	Number      uint32
}

// ContainerID names a container, as in container_e03_1798866343000_0007_01_000002.
type ContainerID struct {
	Attempt AttemptID
	Epoch   uint32 // rises with each new leader
	Number  uint32 // counts on through all of the application's attempts
}

func (id ApplicationID) String() string {
	return string(id.appendTo(append(make([]byte, 0, 64), "application"...)))
}

func (id AttemptID) String() string {
	text := id.Application.appendTo(append(make([]byte, 0, 64), "appattempt"...))
	return string(appendField(text, "_", uint64(id.Number), 6))
}

func (id ContainerID) String() string {
	text := appendField(make([]byte, 0, 96), "container_e", uint64(id.Epoch), 2)
	text = appendField(id.Attempt.Application.appendTo(text), "_", uint64(id.Attempt.Number), 2)
	return string(appendField(text, "_", uint64(id.Number), 6))
}

func (id ApplicationID) appendTo(text []byte) []byte {
	return appendField(appendField(text, "_", uint64(id.Cluster), 1), "_", uint64(id.Number), 4)
}

func appendField(text []byte, prefix string, n uint64, width int) []byte {
	var buffer [20]byte
	digits := strconv.AppendUint(buffer[:0], n, 10)
	text = append(text, prefix...)
	for range width - len(digits) {
		text = append(text, '0')
	}
	return append(text, digits...)
}

// ParseApplicationID is the inverse of [ApplicationID.String].
func ParseApplicationID(text string) (ApplicationID, error) {
	p := newIDParser(text, "application_")
	id := p.application()
	return id, p.finish("an application id", "application_1798866343000_0007")
}

// ParseAttemptID is the inverse of [AttemptID.String].
func ParseAttemptID(text string) (AttemptID, error) {
	p := newIDParser(text, "appattempt_")
	id := AttemptID{p.application(), uint32(p.field(32))}
	return id, p.finish("an attempt id", "appattempt_1798866343000_0007_000001")
}

// ParseContainerID is the inverse of [ContainerID.String].
func ParseContainerID(text string) (ContainerID, error) {
	p := newIDParser(text, "container_e")
	id := ContainerID{Epoch: uint32(p.field(32)), Attempt: AttemptID{p.application(), uint32(p.field(32))}, Number: uint32(p.field(32))}
	return id, p.finish("a container id", "container_e01_1798866343000_0007_01_000001")
}

// idParser reads numbers that are separated by underscores.
type idParser struct {
	text, rest string
	ok, more   bool
}

func newIDParser(text, prefix string) idParser {
	rest, ok := strings.CutPrefix(text, prefix)
	return idParser{text: text, rest: rest, ok: ok}
}

func (p *idParser) field(bits int) uint64 {
	var digits string
	digits, p.rest, p.more = strings.Cut(p.rest, "_")
	n, err := strconv.ParseUint(digits, 10, bits)
	p.ok = p.ok && err == nil
	return n
}

func (p *idParser) application() ApplicationID {
	return ApplicationID{int64(p.field(63)), uint32(p.field(32))}
}

func (p *idParser) finish(kind, example string) error {
	if !p.ok || p.more {
		return fmt.Errorf("%.80q is not %s, which looks like %s", p.text, kind, example)
	}
	return nil
}
