package supervisor

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// The exit codes that shells give a command which never ran.
const (
	codeNotExecutable = 126
	codeNotFound      = 127
)

func (j *job) start(stdout, stderr *os.File) (pid int, err error) {
	stdin, err := os.Open(os.DevNull)
	if err != nil {
		return 0, err
	}
	defer stdin.Close()
	attr := &syscall.ProcAttr{
		Dir:   j.Dir,
		Env:   j.Env,
		Files: []uintptr{stdin.Fd(), stdout.Fd(), stderr.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true, Credential: j.Credential},
	}
	path := j.programPath()
	for tries := 0; ; tries++ {
		err = j.Leaf.Start(attr.Sys, func() (err error) {
			pid, err = syscall.ForkExec(path, j.Argv, attr)
			return err
		})
		// A file that was just fetched stays busy while any half-started child of the node
		// manager still holds the descriptor that wrote it.
		if !errors.Is(err, syscall.ETXTBSY) || tries == 100 {
			return pid, err
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// programPath resolves argv[0] against the container's own PATH and directory. It is empty if nothing matches.
func (j *job) programPath() string {
	inDir := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return j.Dir + "/" + path
	}
	name := j.Argv[0]
	if strings.Contains(name, "/") {
		return inDir(name)
	}
	for _, variable := range j.Env {
		if list, found := strings.CutPrefix(variable, "PATH="); found {
			for _, dir := range filepath.SplitList(list) {
				path := inDir(filepath.Join(dir, name))
				if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
					return path
				}
			}
		}
	}
	return ""
}

// explain turns the bare errno of a failed start into something to act on.
func (j *job) explain(err error) Outcome {
	failed := func(code int, format string, args ...any) Outcome {
		return Outcome{Code: code, NotStarted: fmt.Sprintf(format, args...)}
	}
	name, path := j.Argv[0], j.programPath()
	if Exhausted(err) {
		return Outcome{Code: -1, Fault: fmt.Sprintf("cannot start %s: %v", name, err)}
	}
	if info, err := os.Stat(j.Dir); err != nil || !info.IsDir() {
		return failed(codeNotFound, "working directory not found: %s", j.Dir)
	}
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		return failed(codeNotFound, "not found: %s", name)
	}
	head := j.head(path)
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

// head returns the start of a file, provided that the container's account could read it too.
func (j *job) head(path string) []byte {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	var stat syscall.Stat_t
	if syscall.Fstat(int(file.Fd()), &stat) != nil || stat.Mode&syscall.S_IFMT != syscall.S_IFREG ||
		j.Credential != nil && stat.Uid != j.Credential.Uid && stat.Mode&syscall.S_IROTH == 0 {
		return nil
	}
	head := make([]byte, 128)
	n, _ := file.Read(head)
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
