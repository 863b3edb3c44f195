package devcluster

import "syscall"

// processAttributes puts a daemon in a session of its own, out of reach of the terminal's Ctrl-C.
func processAttributes(attached bool) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setsid: true}
	if attached {
		attributes.Pdeathsig = syscall.SIGKILL
	}
	return attributes
}
