package main

import (
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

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
