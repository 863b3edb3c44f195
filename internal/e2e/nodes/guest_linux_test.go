//go:build qemu

package nodes

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

func TestCgroupsV2InAGuest(t *testing.T) { boot(t, "testdata/cgroups.sh") }

func TestARebootInAGuest(t *testing.T) {
	disk := filepath.Join(t.TempDir(), "disk")
	must(t, os.WriteFile(disk, nil, 0o600))
	must(t, os.Truncate(disk, 2<<30))
	boot(t, "testdata/reboot.sh", "-drive", "if=none,id=disk,format=raw,file="+disk, "-device", "nvme,serial=1,drive=disk")
}

// boot runs a script in a guest with no network, which holds BusyBox, bobbin and this test binary.
func boot(t *testing.T, script string, qemuFlags ...string) {
	kernels, _ := filepath.Glob(cmp.Or(os.Getenv("KERNEL"), "/boot/vmlinuz-*"))
	if len(kernels) == 0 {
		t.Fatal("no kernel: install linux-image-cloud-amd64, or set KERNEL")
	}
	var image bytes.Buffer
	for _, dir := range []string{"bin", "dev", "etc", "proc", "programs", "programs/cmd", "programs/cmd/bobbin", "sys", "tmp"} {
		addToCPIO(&image, dir, 0o040755, nil)
	}
	for name, path := range map[string]string{
		"init": "testdata/init", "script": script, "tests": "/proc/self/exe",
		"bin/busybox": cmp.Or(os.Getenv("BUSYBOX"), "/bin/busybox"), "programs/cmd/bobbin/bobbin": testcluster.Bobbin(t),
	} {
		content, err := os.ReadFile(path)
		must(t, err)
		addToCPIO(&image, name, 0o100755, content)
	}
	addToCPIO(&image, "TRAILER!!!", 0, nil)
	initrd := filepath.Join(t.TempDir(), "initrd")
	must(t, os.WriteFile(initrd, image.Bytes(), 0o600))

	guest := exec.CommandContext(t.Context(), "qemu-system-x86_64", append(qemuFlags, "-accel", "tcg", "-smp", "2", "-m", "3g",
		"-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio",
		"-kernel", kernels[len(kernels)-1], "-initrd", initrd, "-append", "console=ttyS0 loglevel=1")...)
	var console strings.Builder
	guest.Stdout, guest.Stderr = io.MultiWriter(&console, t.Output()), os.Stderr
	if err := guest.Run(); err != nil || !strings.Contains(console.String(), "the script succeeded") {
		t.Fatal("the guest's script failed:", err)
	}
}

// addToCPIO appends a file in the "newc" format, which the kernel unpacks at boot.
func addToCPIO(image *bytes.Buffer, name string, mode int, content []byte) {
	align := func() { image.Write(make([]byte, -image.Len()&3)) }
	image.WriteString("070701")
	for _, field := range []int{0, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0} {
		fmt.Fprintf(image, "%08x", field)
	}
	image.WriteString(name + "\x00")
	align()
	image.Write(content)
	align()
}
