//go:build !linux

package devcluster

import "syscall"

func processAttributes(bool) *syscall.SysProcAttr { return nil }
