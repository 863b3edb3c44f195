package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

var _ = register(row{
	name: "workflow", measure: measureWorkflow,
	about: "a workflow of steps=5000, and of a tenth as many, on 2 slots, beside make -j2; each step needs two of the 50 before",
	peers: []string{"hyperqueue.sh workflow500 workflow5000"},
	ratios: []ratio{
		{"workflow500", "hyperqueue.workflow500", 0}, {"workflow5000", "hyperqueue.workflow5000", 0},
		{"workflow5000", "bobbin.make.workflow5000", 0},
	},
})

func measureWorkflow(r *run) error {
	c, err := r.warmCluster()
	if err != nil {
		return err
	}
	for _, steps := range r.twoSizes("steps", 5000) {
		workflow, makefile := describeSteps(steps)
		name, path := fmt.Sprint("workflow", steps), filepath.Join(r.dir, "steps")
		if err := os.WriteFile(path, []byte(workflow), 0o600); err != nil {
			return err
		}
		if err := r.timeCommand(name, c.bobbin("run", "--num-executors", "2", "-f", path)); err != nil {
			return err
		}
		floor := exec.CommandContext(r.ctx, "make", "-j2", "-rsf", "-")
		floor.Stdin = strings.NewReader(makefile)
		if err := r.timeCommand("make."+name, floor); err != nil {
			return err
		}
	}
	return nil
}

// describeSteps gives both tools a command that needs a shell, as a step always has one.
func describeSteps(steps int) (workflow, makefile string) {
	const width = 50
	var yaml, rules, all strings.Builder
	for i := range steps {
		var needs []string
		if i >= width {
			needs = []string{fmt.Sprint("s", i-width), fmt.Sprint("s", (i/width-1)*width+(i+1)%width)}
		}
		fmt.Fprintf(&yaml, "  s%d: {run: /bin/true, needs: [%s]}\n", i, strings.Join(needs, ", "))
		fmt.Fprintf(&rules, "s%d: %s\n\t/bin/true;\n", i, strings.Join(needs, " "))
		fmt.Fprintf(&all, " s%d", i)
	}
	return "steps:\n" + yaml.String(), fmt.Sprintf("all:%s\n.PHONY:%[1]s\n%s", &all, &rules)
}
