// Bench measures Bobbin. It prints a name, a value and a unit on each line, separated by tabs.
//
//	go run ./cmd/bench --list
//	go run ./cmd/bench placements failover --peer ./their-benchmark.sh
//
// Each row is a file of its own that calls register.
package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"runtime/pprof"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/internal/suggest"
)

// A row is one benchmark. It may report several figures.
type row struct {
	name, about string
	measure     func(*run) error
	// onRequest keeps a slow row out of a run that names none.
	onRequest bool
}

var rows = map[string]row{}

// register adds a row. Call it as: var _ = register(row{...}).
func register(r row) bool {
	rows[r.name] = r
	return true
}

type options struct {
	bin, data, profile string
	runs               int
	peers              []string
	settings           map[string]int
	list               bool
}

func main() {
	appmaster.Init() // Some rows make this program a driver, and so its own executors.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Execute(ctx, newCommand()))
}

func newCommand() *cobra.Command {
	var o options
	command := &cobra.Command{
		Use: "bench [ROW...]", Short: "Measure Bobbin, beside its peers",
		RunE: o.bench,
	}
	flags := command.Flags()
	flags.BoolVar(&o.list, "list", false, "list the rows")
	flags.StringVar(&o.bin, "bin", "bin", "the folder that make build wrote")
	flags.StringVar(&o.data, "data", "", "the folder of inputs, for the rows that read some")
	flags.IntVar(&o.runs, "runs", 1, "how often to measure each row; each figure is the median")
	flags.StringToIntVar(&o.settings, "set", nil, "change a size that --list names, as in nodes=1000")
	flags.StringArrayVar(&o.peers, "peer", nil, "a shell command to run after the rows, which prints a peer's figures in the same form")
	flags.StringVar(&o.profile, "cpuprofile", "", "write a CPU profile of this process to a file")
	return command
}

func (o *options) bench(command *cobra.Command, names []string) error {
	all := slices.Sorted(maps.Keys(rows))
	if o.list {
		table := cli.NewTable(command.OutOrStdout())
		for _, name := range all {
			table.Row(name, rows[name].about)
		}
		return table.Flush()
	}
	if len(names) == 0 {
		names = slices.DeleteFunc(slices.Clone(all), func(name string) bool { return rows[name].onRequest })
	}
	for _, name := range names {
		if _, known := rows[name]; !known {
			return cli.Usagef("%v", suggest.Unknown("row", name, all))
		}
	}
	if o.runs < 1 {
		return cli.Usagef("--runs must be at least 1")
	}
	if o.profile != "" {
		file, err := os.Create(o.profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	var failures []error
	for _, name := range names {
		if err := o.measure(command.Context(), rows[name], command.OutOrStdout()); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", name, err))
		}
	}
	for _, text := range o.peers {
		peer := exec.CommandContext(command.Context(), "sh", "-c", text)
		peer.Stdout, peer.Stderr = command.OutOrStdout(), command.ErrOrStderr()
		peer.Cancel = func() error { return peer.Process.Signal(syscall.SIGTERM) }
		if err := peer.Run(); err != nil {
			failures = append(failures, fmt.Errorf("peer %q: %w", text, err))
		}
	}
	return errors.Join(failures...)
}
