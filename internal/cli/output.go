// Package cli holds what Bobbin's commands share: output, usage errors and exit codes.
package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"
)

// Output is the -o flag of a command that lists or shows something.
type Output struct {
	command *cobra.Command
	format  format
}

// AddOutputFlag gives a command -o table|json.
func AddOutputFlag(command *cobra.Command) *Output {
	output := &Output{command: command, format: "table"}
	command.Flags().VarP(&output.format, "output", "o", "table or json")
	return output
}

// JSON reports whether the user asked for JSON.
func (o *Output) JSON() bool { return o.format == "json" }

// Print writes value as JSON if that was asked for, and else the table that fill builds.
func (o *Output) Print(value any, fill func(*Table)) error {
	if o.JSON() {
		encoder := json.NewEncoder(o.command.OutOrStdout())
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
	table := NewTable(o.command.OutOrStdout())
	fill(table)
	return table.Flush()
}

type format string

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(text string) error {
	if text != "table" && text != "json" {
		return errors.New("the formats are table and json")
	}
	*f = format(text)
	return nil
}

// Table aligns rows in columns.
type Table struct{ writer *tabwriter.Writer }

// NewTable returns a table that is written to w by Flush.
func NewTable(w io.Writer) *Table { return &Table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

// Row adds a line, with each cell passed through Text. A row of no cells starts a new table.
func (t *Table) Row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = Text(fmt.Sprint(cell))
	}
	fmt.Fprintln(t.writer, strings.Join(texts, "\t"))
}

// Flush writes the table.
func (t *Table) Flush() error { return t.writer.Flush() }

// Text makes a user's text safe for one line of a terminal, by spelling out control characters.
func Text(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// Lines is Text for a block such as a stack trace: line breaks and indentation stay.
func Lines(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\t", "    "), "\n")
	for i, line := range lines {
		lines[i] = Text(strings.TrimSuffix(line, "\r"))
	}
	return strings.Join(lines, "\n")
}
