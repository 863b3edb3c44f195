package cgroup

import (
	"os"
	"path/filepath"
	"testing"
)

func TestLocate(t *testing.T) {
	const (
		unified = "30 23 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate"
		hybrid  = "1 0 0:1 / /c/unified rw - cgroup2 cgroup2 rw\n2 0 0:2 / /c/cpuset rw - cgroup cgroup rw,cpuset\n" +
			"3 0 0:3 / /c/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n4 0 0:4 /docker/1 /c/memory rw - cgroup cgroup rw,memory"
	)
	for _, c := range []struct {
		memberships, mounts string
		want                Group
	}{
		{"0::/system.slice/a.service", unified, Group{Unified: "/sys/fs/cgroup/system.slice/a.service"}},
		{"0::/", unified, Group{Unified: "/sys/fs/cgroup"}},
		{"3:cpuset:/x\n2:cpu,cpuacct:/a\n1:memory:/docker/1/b\n0::/", hybrid, Group{Memory: "/c/memory/b", CPU: "/c/cpu,cpuacct/a"}},
		{"0::/", "", Group{}},
	} {
		if got := locate(c.memberships, c.mounts); got != c.want {
			t.Errorf("%q is in %v, want %v", c.memberships, got, c.want)
		}
	}
}

func TestBoundsAreTheTightestOfAllAncestors(t *testing.T) {
	top := t.TempDir()
	for name, content := range map[string]string{
		"cgroup.procs": "", "memory.max": "4096\n", "cpu.max": "max 100000\n",
		"own/cgroup.procs": "", "own/memory.max": "max\n", "own/cpu.max": "150000 100000\n",
	} {
		path := filepath.Join(top, name)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(content), 0o600) != nil {
			t.Fatal("cannot write", path)
		}
	}
	if got := (Group{Unified: filepath.Join(top, "own")}).Bounds(); got != (Limits{MemoryBytes: 4096, CPUQuota: 2}) {
		t.Errorf("got %+v", got)
	}
}
