// Bench measures Bobbin. It prints a name, a value and a unit on each line, separated by tabs.
//
//	go run ./cmd/bench --list
//	make bench ROWS="sort failover"
//
// Each row is a file of its own that calls register.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/internal/exit"
	"github.com/bobbin-cluster/bobbin/internal/suggest"
)

// A row is one benchmark. It may report several figures.
type row struct {
	name, about string
	measure     func(*run) error
	// onRequest keeps a slow row out of a run that names none.
	onRequest bool
	// checksum is the answer that its peers must give too.
	checksum string
	// peers are scripts in cmd/bench/peers, with their arguments.
	peers  []string
	ratios []ratio
}

// errMissing leaves a row out, without failing the run.
var errMissing = errors.New("what the row needs is missing")

var rows = map[string]row{}

// register adds a row. Call it as: var _ = register(row{...}).
func register(r row) bool {
	rows[r.name] = r
	return true
}

type options struct {
	bin, data, profile string
	runs               int
	patience           time.Duration
	peers              []string
	settings           map[string]int
	list, beside       bool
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
	flags.BoolVar(&o.beside, "beside", false, "from the repository's root, run each row's peers after it, and end with a table of ratios; needs --data")
	flags.StringVar(&o.bin, "bin", "bin", "the folder that make build wrote")
	flags.StringVar(&o.data, "data", "", "the folder of inputs, for the rows that read some")
	flags.IntVar(&o.runs, "runs", 1, "how often to measure each row and peer; each figure is the median")
	flags.DurationVar(&o.patience, "patience", 0, "repeat no row or peer that has taken this long already; 0 is no limit")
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
			return exit.Usagef("%v", suggest.Unknown("row", name, all))
		}
	}
	if o.runs < 1 {
		return exit.Usagef("--runs must be at least 1")
	}
	if o.beside && !filepath.IsAbs(o.data) {
		return exit.Usagef("--beside needs --data, as an absolute path, since the peers read the same inputs")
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
	return o.measureAll(command.Context(), names, command.OutOrStdout(), command.ErrOrStderr())
}

// measureAll goes on after a failure, since a run is long.
func (o *options) measureAll(ctx context.Context, names []string, stdout, stderr io.Writer) (err error) {
	all := results{}
	for _, name := range names {
		if failure := o.measure(ctx, rows[name], all, stdout); errors.Is(failure, errMissing) {
			fmt.Fprintf(stderr, "%s: %v\n", name, failure)
			continue
		} else if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, failure))
		}
		for _, script := range rows[name].peers {
			if o.beside {
				err = errors.Join(err, o.runPeer(ctx, "exec cmd/bench/peers/"+script, rows[name].checksum, all, stdout, stderr))
			}
		}
	}
	for _, text := range o.peers {
		err = errors.Join(err, o.runPeer(ctx, text, "", all, stdout, stderr))
	}
	if o.beside {
		printRatios(stdout, names, all)
	}
	return err
}
