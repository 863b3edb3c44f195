package main

import (
	"math"

	"github.com/prometheus/procfs"

	"github.com/bobbin-cluster/bobbin/internal/units"
)

// A meter follows what one process uses.
type meter struct {
	process procfs.Proc
	last    procfs.ProcStat
}

func newMeter(pid int) (*meter, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return nil, err
	}
	m := &meter{process: process}
	m.last, err = process.Stat()
	return m, err
}

func (c *cluster) meterLeader() (*meter, error) {
	managers, err := c.managers()
	if err != nil {
		return nil, err
	}
	return newMeter(managers[0].Pid)
}

// lap returns the CPU time used and the memory gained since the last lap. They are not numbers if the process is gone.
func (m *meter) lap() (microseconds, kibibytes float64) {
	now, err := m.process.Stat()
	if err != nil {
		return math.NaN(), math.NaN()
	}
	before := m.last
	m.last = now
	return (now.CPUTime() - before.CPUTime()) * 1e6, float64(now.ResidentMemory()-before.ResidentMemory()) / units.KiB
}
