package cgroup

import (
	"errors"
	"os"
	"runtime"
	"syscall"
)

// Start is [Group.Start], but on v1 the caller's own thread joins the group if it can.
func (s *Slot) Start(attr *syscall.SysProcAttr, start func() error) error {
	runtime.LockOSThread()
	if s.enter == nil || syscall.Gettid() == os.Getpid() {
		runtime.UnlockOSThread()
		return s.Group.Start(attr, start)
	}
	err := moveThread(s.enter)
	if err == nil {
		err = start()
	}
	if stuck := moveThread(s.leave); stuck != nil {
		return errors.Join(err, stuck) // The thread stays locked, so that no other goroutine runs in the slot.
	}
	runtime.UnlockOSThread()
	return err
}

func moveThread(lists []*os.File) error {
	for _, list := range lists {
		if _, err := list.WriteString("0"); err != nil {
			return err
		}
	}
	return nil
}
