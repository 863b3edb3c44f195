//go:build qemu

package container

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// guestInit runs this package's tests in the three places where a node manager meets cgroups v2.
const guestInit = `#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/bin BOBBIN_TEST_CGROUPS_V2=1
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev; mount -t tmpfs tmp /tmp
ln -s /proc/self/fd/1 /dev/stdout
C=/sys/fs/cgroup; mount -t cgroup2 -o nsdelegate cgroup2 $C
printf 'root:x:0:0::/:/bin/sh\nann:x:1000:1000::/:/bin/sh\n' >/etc/passwd
uname -r
run() { # NAME CGROUP USER TESTS
	sh -c "echo 0 >$C/$2/cgroup.procs && exec su $3 -c 'exec /tests -test.v -test.run $4'" && echo "passed: $1"
}
run "root in the root group" . root Test
echo '+memory +cpu +pids' >$C/cgroup.subtree_control
mkdir $C/system.slice $C/system.slice/a.service $C/delegated
run "root in a service" system.slice/a.service root Limit
chown 1000 $C/delegated $C/delegated/cgroup.procs $C/delegated/cgroup.subtree_control
run "a user in a delegated group" delegated ann Test
echo "left over: $(find $C -name 'bobbin-*' | wc -l)"
poweroff -f
`

// TestCgroupsV2InAGuest boots a kernel that has v2 alone, with no disk and no network.
func TestCgroupsV2InAGuest(t *testing.T) {
	kernels, _ := filepath.Glob(cmp.Or(os.Getenv("KERNEL"), "/boot/vmlinuz-*"))
	if len(kernels) == 0 {
		t.Fatal("no kernel: install linux-image-cloud-amd64, or set KERNEL")
	}
	tests, initrd := filepath.Join(t.TempDir(), "tests"), filepath.Join(t.TempDir(), "initrd")
	if output, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-o", tests).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	var image bytes.Buffer
	for _, dir := range []string{"bin", "dev", "etc", "proc", "sys", "tmp"} {
		addToCPIO(&image, dir, 0o040755, nil)
	}
	for name, path := range map[string]string{"tests": tests, "bin/busybox": cmp.Or(os.Getenv("BUSYBOX"), "/bin/busybox")} {
		content, err := os.ReadFile(path)
		must(t, err)
		addToCPIO(&image, name, 0o100755, content)
	}
	addToCPIO(&image, "init", 0o100755, []byte(guestInit))
	addToCPIO(&image, "TRAILER!!!", 0, nil)
	must(t, os.WriteFile(initrd, image.Bytes(), 0o600))

	console, err := exec.CommandContext(t.Context(), "qemu-system-x86_64", "-accel", "tcg", "-smp", "2", "-m", "2g",
		"-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot",
		"-kernel", kernels[len(kernels)-1], "-initrd", initrd, "-append", "console=ttyS0 loglevel=1 panic=-1").CombinedOutput()
	t.Logf("%s", console)
	if err != nil || strings.Count(string(console), "passed: ") != 3 || !strings.Contains(string(console), "left over: 0") {
		t.Fatal("the guest's tests failed:", err)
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
