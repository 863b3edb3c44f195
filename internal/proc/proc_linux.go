// Package proc finds, measures and signals processes without ever mistaking one for
// another that has inherited its pid.
package proc

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// ID names one process within one boot.
type ID struct {
	PID   int    `json:"pid"`
	Start uint64 `json:"start"` // in clock ticks since boot
}

// Process is a row of the process table.
type Process struct {
	ID
	Parent        int
	ResidentBytes int64
	Zombie        bool
}

// BootID differs after every boot.
func BootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), err
}

// Find describes the process that has a pid now.
func Find(pid int) (Process, error) {
	stat, err := readFile(pid, "stat")
	if err != nil {
		return Process{}, err
	}
	// The name, in parentheses, may hold anything. What follows starts at field 3 of proc_pid_stat(5).
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 22 {
		return Process{}, fmt.Errorf("process %d has an unreadable stat file", pid)
	}
	p := Process{ID: ID{PID: pid}, Zombie: fields[0] == "Z"}
	p.Parent, _ = strconv.Atoi(fields[1])
	p.Start, _ = strconv.ParseUint(fields[19], 10, 64)
	pages, _ := strconv.ParseInt(fields[21], 10, 64)
	p.ResidentBytes = pages * int64(os.Getpagesize())
	return p, nil
}

func readFile(pid int, name string) ([]byte, error) {
	return os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + name)
}

// Handle refers to one process, even after it has ended.
type Handle struct{ pidfd *os.File }

// Open returns a handle on the process, or os.ErrProcessDone if it is gone.
func (id ID) Open() (*Handle, error) {
	fd, err := unix.PidfdOpen(id.PID, 0)
	if errors.Is(err, unix.ESRCH) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOENT) {
		return nil, os.ErrProcessDone // The pid is free, or now a thread's.
	} else if err != nil {
		return nil, os.NewSyscallError("pidfd_open", err)
	}
	_ = unix.SetNonblock(fd, true) // Lets the runtime's poller wait on it; cannot fail on a fresh descriptor.
	handle := &Handle{os.NewFile(uintptr(fd), "pidfd")}
	now, err := Find(id.PID)
	if err == nil && now.ID == id {
		return handle, nil
	}
	handle.Close()
	if err == nil || errors.Is(err, os.ErrNotExist) || errors.Is(err, unix.ESRCH) {
		err = os.ErrProcessDone
	}
	return nil, err
}

// Signal signals the process if it still exists.
func (id ID) Signal(signal syscall.Signal) {
	if handle, err := id.Open(); err == nil {
		handle.Signal(signal)
		handle.Close()
	}
}

// Signal signals the process if it still exists.
func (h *Handle) Signal(signal syscall.Signal) {
	if conn, err := h.pidfd.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { _ = unix.PidfdSendSignal(int(fd), signal, nil, 0) })
	}
}

// Wait returns when the process has ended or the handle is closed. It need not be our child.
func (h *Handle) Wait() {
	if conn, err := h.pidfd.SyscallConn(); err == nil {
		_ = conn.Read(func(fd uintptr) bool {
			for {
				ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
				if !errors.Is(err, unix.EINTR) {
					return ready > 0
				}
			}
		})
	}
}

// Close releases the handle.
func (h *Handle) Close() { _ = h.pidfd.Close() }

// PrivateBytes is the memory that the process cannot give back: its anonymous and shared-memory
// pages, each divided among the processes that map it.
func (p Process) PrivateBytes() int64 {
	rollup, err := readFile(p.PID, "smaps_rollup")
	if errors.Is(err, os.ErrPermission) {
		return p.ResidentBytes
	}
	var kib int64
	for line := range strings.Lines(string(rollup)) {
		if fields := strings.Fields(line); len(fields) == 3 && (fields[0] == "Pss_Anon:" || fields[0] == "Pss_Shmem:") {
			n, _ := strconv.ParseInt(fields[1], 10, 64)
			kib += n
		}
	}
	return kib << 10
}

// HasVariable reports whether the process started with NAME=VALUE in its environment.
func (p Process) HasVariable(assignment string) bool {
	environ, _ := readFile(p.PID, "environ")
	return slices.Contains(strings.Split(string(environ), "\x00"), assignment)
}

// Table lists the machine's processes by the pid of their parent.
type Table map[int][]Process

// Scan reads the process table.
func Scan() Table {
	table := Table{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, err := Find(pid); err == nil {
				table[p.Parent] = append(table[p.Parent], p)
			}
		}
	}
	return table
}

// Descendants lists everything below a process, parents first.
func (t Table) Descendants(of ID) []Process {
	var found []Process
	seen := map[int]bool{of.PID: true}
	visit := func(parent ID) {
		for _, child := range t[parent.PID] {
			// A scan is no snapshot: a child older than its parent belonged to an earlier holder of the pid.
			if child.Start >= parent.Start && !seen[child.PID] {
				seen[child.PID] = true
				found = append(found, child)
			}
		}
	}
	visit(of)
	for i := 0; i < len(found); i++ { //nolint:intrange // The list grows meanwhile.
		visit(found[i].ID)
	}
	return found
}

// TreeBytes adds up resident sizes. Those count shared and file pages again and again, so a sum
// over the limit is taken a second, slower way.
func TreeBytes(tree []Process, limit int64) int64 {
	var resident, private int64
	for _, p := range tree {
		resident += p.ResidentBytes
	}
	if resident <= limit {
		return resident
	}
	for _, p := range tree {
		private += p.PrivateBytes()
	}
	return private
}
