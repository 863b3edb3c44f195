package supervisor

import (
	"encoding/json"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bobbin-cluster/bobbin/internal/proc"
)

// processName is the argv[0] that makes a binary a supervisor.
const processName = "bobbin-supervisor"

// Taking over here, and not in main, spares each supervisor the time and memory that the
// rest of the binary's packages take to initialize.
func init() {
	if len(os.Args) > 0 && os.Args[0] == processName {
		if err := serve(); err != nil {
			os.Exit(1)
		}
		syscall.Exit(0) // os.Exit would linger for a second in a build with the race detector.
	}
}

// serve runs launches from the socket on standard input until the node manager hangs up.
func serve() error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return err
	}
	self, err := proc.Find(os.Getpid())
	if err != nil {
		return err
	}
	_ = os.WriteFile("/proc/self/comm", []byte(processName), 0) // Only for ps, which would show "exe".
	// A node manager that has adopted this process stops its program with TERM.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	if err := sealDescriptors(); err != nil {
		return err
	}
	socket := os.Stdin

	jobs := make(chan *job)
	go func() {
		defer close(jobs)
		stop := func() {}
		for requests := json.NewDecoder(socket); ; {
			var r request
			if requests.Decode(&r) != nil {
				return
			}
			if r.Launch == nil {
				stop()
				continue
			}
			j := &job{r.Launch, self.ID, make(chan struct{}), signals, json.NewEncoder(socket)}
			stop = sync.OnceFunc(func() { close(j.stop) })
			jobs <- j
		}
	}()
	for j := range jobs {
		outcome := j.run()
		j.report(Report{Outcome: &outcome})
	}
	return nil
}

// sealDescriptors keeps from containers whatever the node manager inherited from those who started it.
func sealDescriptors() error {
	open, err := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}
