package main

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/bobbin-cluster/bobbin/cmd/bench/internal/inputs"
	"github.com/bobbin-cluster/bobbin/internal/devcluster"
)

// A dataJob is one of the examples, run on a replicated cluster as a user would run it.
type dataJob struct {
	example  string
	inputs   []string
	checksum func(parts []string) (string, error)
	want     string
}

var (
	_ = dataJob{"wordcount", []string{inputs.Words}, sumOfRows, "999999:2148728274304447"}.register("count 1 GiB of words")
	_ = dataJob{"sort", []string{inputs.Records}, crcOfBytes, "1000000000:1480368245"}.register("sort 10M lines of 100 bytes")
	_ = dataJob{"join", []string{inputs.Orders, inputs.Customers}, sumOfRows, "1000:2155696667326"}.register("join 20M orders to 1M customers")
	_ = dataJob{"pagerank", []string{inputs.Edges}, sumOfRows, "500000:1073593610831141"}.register("rank 5M edges in 10 rounds")
)

func (j dataJob) register(about string) bool {
	about += " under yarn, on executors=2 of 1 core and executor-mib=1024; --data keeps the input"
	return register(row{name: j.example, about: about, measure: j.measure, checksum: j.want})
}

func (j dataJob) measure(r *run) error {
	program, err := r.program("examples/" + j.example)
	if err != nil {
		return err
	}
	executors := r.size("executors", 2)
	args := []string{
		"--master", "yarn", "--deploy-mode", "cluster", "--num-executors", strconv.Itoa(executors),
		"--executor-memory", fmt.Sprint(r.size("executor-mib", 1024), "m"), program,
	}
	for _, name := range j.inputs {
		path, err := inputs.Ensure(cmp.Or(r.data, r.dir), name)
		if err != nil {
			return err
		}
		args = append(args, path)
	}
	c, err := r.cluster(devcluster.Options{Managers: 3, Nodes: 2, NodeCores: executors, NodeMemoryBytes: 1 << 40})
	if err != nil {
		return err
	}
	out := filepath.Join(r.dir, "out")
	submit := exec.CommandContext(r.ctx, c.Binary, append(append([]string{"submit", "--profile", c.Profile()}, args...), out)...)

	peak := watchMemory(r.dir)
	start := time.Now()
	said, err := submit.CombinedOutput()
	wall, resident := time.Since(start), peak()
	if err != nil {
		return fmt.Errorf("%w: %s", err, said)
	}
	parts, err := filepath.Glob(filepath.Join(out, "part-*"))
	if err != nil {
		return err
	}
	if got, err := j.checksum(parts); err != nil || got != j.want {
		return cmp.Or(err, fmt.Errorf("the output's checksum is %s, and should be %s", got, j.want))
	}
	r.report(j.example+".wall", wall.Seconds(), "s")
	r.report(j.example+".peak_rss", float64(resident)/(1<<20), "MiB")
	return nil
}

// watchMemory follows the processes whose program, folder or arguments lie in dir: daemons,
// containers and the submitter. The function that it returns stops, and sums their peaks.
func watchMemory(dir string) func() uint64 {
	peaks, ours := map[int]uint64{}, map[int]bool{}
	sample := func() {
		processes, _ := procfs.AllProcs() // one that ends meanwhile keeps its last sample
		for _, p := range processes {
			if !ours[p.PID] {
				args, _ := p.CmdLine()
				cwd, _ := p.Cwd()
				ours[p.PID] = strings.Contains(strings.Join(append(args, cwd), " "), dir)
			}
			if ours[p.PID] {
				status, _ := p.NewStatus()
				peaks[p.PID] = max(peaks[p.PID], status.VmHWM)
			}
		}
	}
	stop := make(chan struct{})
	go func() {
		for ticks := time.Tick(100 * time.Millisecond); ; sample() {
			select {
			case <-ticks:
			case <-stop:
				return
			}
		}
	}()
	return func() (sum uint64) {
		stop <- struct{}{}
		sample()
		for _, peak := range peaks {
			sum += peak
		}
		return sum
	}
}

// sumOfRows is the number of rows and the sum of their CRCs, with commas between fields.
func sumOfRows(parts []string) (string, error) {
	var rows, sum uint64
	err := eachPart(parts, func(data []byte) {
		for line := range bytes.Lines(bytes.ReplaceAll(data, []byte("\t"), []byte(","))) {
			rows++
			sum += uint64(crc32.ChecksumIEEE(bytes.TrimSuffix(line, []byte("\n"))))
		}
	})
	return fmt.Sprintf("%d:%d", rows, sum), err
}

// crcOfBytes is the size and the CRC of all parts, end to end.
func crcOfBytes(parts []string) (string, error) {
	size, crc := 0, uint32(0)
	err := eachPart(parts, func(data []byte) { size, crc = size+len(data), crc32.Update(crc, crc32.IEEETable, data) })
	return fmt.Sprintf("%d:%d", size, crc), err
}

func eachPart(parts []string, visit func([]byte)) error {
	for _, part := range parts {
		data, err := os.ReadFile(part)
		if err != nil {
			return err
		}
		visit(data)
	}
	return nil
}
