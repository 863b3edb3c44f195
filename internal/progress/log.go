package progress

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/text"
)

// NewLogger returns a logger whose lines are for the person who submitted, and so read like
// the progress around them: "warning: executor lost (executor: 3; reason: ...)".
func NewLogger(out io.Writer) *slog.Logger { return slog.New(lineHandler{out: out}) }

type lineHandler struct {
	out     io.Writer
	group   string
	details []string
}

func (lineHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

func (h lineHandler) with(attr slog.Attr) lineHandler {
	h.details = append(slices.Clip(h.details), h.group+attr.Key+": "+attr.Value.Resolve().String())
	return h
}

func (h lineHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		h = h.with(attr)
	}
	return h
}

func (h lineHandler) WithGroup(name string) slog.Handler {
	h.group += name + "."
	return h
}

func (h lineHandler) Handle(_ context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		h = h.with(attr)
	}
	line := record.Message
	if record.Level >= slog.LevelWarn {
		line = "warning: " + line
	}
	if len(h.details) > 0 {
		line += " (" + strings.Join(h.details, "; ") + ")"
	}
	_, err := io.WriteString(h.out, text.Line(line)+"\n")
	return err
}
