package supervisor

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
)

// The exit codes that shells give a command which never ran.
const (
	codeNotExecutable = 126
	codeNotFound      = 127
)

// explain turns the bare errno of a failed start into something to act on. It needs the account's rights.
func (j *job) explain(err error) Outcome {
	failed := func(code int, format string, args ...any) Outcome {
		return Outcome{Code: code, NotStarted: fmt.Sprintf(format, args...)}
	}
	name, path := j.Argv[0], j.programPath()
	if Exhausted(err) {
		return Outcome{Code: -1, Fault: fmt.Sprintf("cannot start %s: %v", name, err)}
	}
	if _, err := os.Stat(j.Dir + "/."); errors.Is(err, os.ErrPermission) {
		return failed(codeNotExecutable, "no permission to enter the working directory %s", j.Dir)
	} else if err != nil {
		return failed(codeNotFound, "working directory not found: %s", j.Dir)
	}
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		return failed(codeNotFound, "not found: %s", name)
	}
	head := headOf(path)
	switch platform := platformOf(head); {
	case errors.Is(err, syscall.ENOENT) && bytes.HasPrefix(head, []byte("#!")):
		line, _, _ := bytes.Cut(head[2:], []byte("\n"))
		return failed(codeNotFound, "interpreter %q not found: %s", bytes.Trim(line, " "), name)
	case errors.Is(err, syscall.ENOENT):
		return failed(codeNotFound, "its interpreter or dynamic loader was not found: %s", name)
	case errors.Is(err, syscall.ENOEXEC) && platform == "":
		return failed(codeNotExecutable, "neither a program nor a script that begins with #!: %s", name)
	case errors.Is(err, syscall.ENOEXEC) && platform != runtime.GOARCH:
		return failed(codeNotExecutable, "built for %s, node is %s: %s", platform, runtime.GOARCH, name)
	case errors.Is(err, syscall.EACCES):
		return failed(codeNotExecutable, "no permission to execute %s in %s", name, j.Dir)
	default:
		return failed(codeNotExecutable, "%v: %s", err, name)
	}
}

// headOf returns the start of a plain file.
func headOf(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	head := make([]byte, 128)
	n, _ := file.ReadAt(head, 0)
	return head[:n]
}

// platformOf names what an executable was built for, or nothing if the bytes are not one.
func platformOf(head []byte) string {
	const machineOffset = 18 // of e_machine, in elf(5)
	switch {
	case bytes.HasPrefix(head, []byte("\xcf\xfa\xed\xfe")), bytes.HasPrefix(head, []byte("\xca\xfe\xba\xbe")):
		return "macOS"
	case bytes.HasPrefix(head, []byte("MZ")):
		return "Windows"
	case !bytes.HasPrefix(head, []byte("\x7fELF")) || len(head) < machineOffset+2:
		return ""
	}
	names := map[uint16]string{3: "386", 21: "ppc64le", 40: "arm", 62: "amd64", 183: "arm64", 243: "riscv64"}
	if name, known := names[binary.LittleEndian.Uint16(head[machineOffset:])]; known {
		return name
	}
	return "another processor"
}
