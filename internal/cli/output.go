// Package cli holds what Bobbin's commands share: output, log flags, and how errors are shown.
package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/internal/text"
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

func (f *format) Set(name string) error {
	if name != "table" && name != "json" {
		return errors.New("the formats are table and json")
	}
	*f = format(name)
	return nil
}

// Table aligns rows in columns.
type Table struct {
	writer *tabwriter.Writer
	out    *bufio.Writer // The tabwriter writes each cell by itself.
}

// NewTable returns a table that is written to w by Flush.
func NewTable(w io.Writer) *Table {
	out := bufio.NewWriter(w)
	return &Table{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0), out}
}

// Row adds a line, with each cell passed through text.Line. A row of no cells starts a new table.
func (t *Table) Row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = text.Line(fmt.Sprint(cell))
	}
	fmt.Fprintln(t.writer, strings.Join(texts, "\t"))
}

// Flush writes the table.
func (t *Table) Flush() error { return cmp.Or(t.writer.Flush(), t.out.Flush()) }
