package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

// A run is one measurement of one row.
type run struct {
	*options
	ctx context.Context
	// dir is an empty folder, which is removed afterwards.
	dir      string
	figures  []*figure
	cleanups []func()
}

type figure struct {
	name, unit string
	values     []float64
}

// report records a figure, which is printed as bobbin.NAME. One reported several times gives its median.
func (r *run) report(name string, value float64, unit string) {
	at := slices.IndexFunc(r.figures, func(f *figure) bool { return f.name == name })
	if at < 0 {
		at, r.figures = len(r.figures), append(r.figures, &figure{name: name, unit: unit})
	}
	r.figures[at].values = append(r.figures[at].values, value)
}

// size returns what --set gave for a name, or else the row's standard size.
func (r *run) size(name string, standard int) int {
	if value := r.settings[name]; value > 0 {
		return value
	}
	return standard
}

// twoSizes returns a tenth of a size, and the size.
func (r *run) twoSizes(name string, standard int) []int {
	size := r.size(name, standard)
	return []int{max(size/10, 1), size}
}

// elapsed runs a command, and returns its seconds.
func elapsed(command *exec.Cmd) (float64, error) {
	began := time.Now()
	if said, err := command.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("%w: %s", err, said)
	}
	return time.Since(began).Seconds(), nil
}

func (r *run) timeCommand(name string, command *exec.Cmd) error {
	seconds, err := elapsed(command)
	r.report(name, seconds, "s")
	return err
}

// program returns the absolute path of a built program, such as "bobbin" or "examples/wordcount".
func (r *run) program(name string) (string, error) {
	path, err := filepath.Abs(filepath.Join(r.bin, name))
	if err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		return "", fmt.Errorf("%w; run make build, or give --bin", err)
	}
	return path, nil
}

// cleanup has f called when the run ends, before whatever was registered earlier.
func (r *run) cleanup(f func()) { r.cleanups = append(r.cleanups, f) }

func (o *options) measure(ctx context.Context, row row, all results, out io.Writer) error {
	r := &run{options: o, ctx: ctx}
	if err := o.repeat(func() error { return r.once(row) }); err != nil {
		return err
	}
	for _, f := range r.figures {
		all["bobbin."+f.name] = f
		if _, err := fmt.Fprintf(out, "bobbin.%s\t%s\t%s\n", f.name, rounded(median(f.values)), f.unit); err != nil {
			return err
		}
	}
	return nil
}

func (o *options) repeat(measure func() error) error {
	began := time.Now()
	for range o.runs {
		if err := measure(); err != nil || o.patience > 0 && time.Since(began) >= o.patience {
			return err
		}
	}
	return nil
}

func (r *run) once(row row) (err error) {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	if r.dir, err = os.MkdirTemp("", "bobbin-bench-"); err != nil {
		return err
	}
	defer func() {
		for _, f := range slices.Backward(r.cleanups) {
			f()
		}
		r.cleanups = nil
		_ = os.RemoveAll(r.dir)
	}()
	return row.measure(r)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// rounded keeps three decimals of a small figure and none of a large one.
func rounded(value float64) string {
	if value >= 100 {
		value = math.Round(value)
	}
	return strconv.FormatFloat(math.Round(value*1000)/1000, 'f', -1, 64)
}
