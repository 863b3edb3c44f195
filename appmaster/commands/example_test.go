package commands_test

import (
	"fmt"

	"github.com/bobbin-cluster/bobbin/appmaster/commands"
)

// Plan shows what Submit would run.
func Example() {
	seeds, _ := commands.ParseArray("10-100:10")
	work := commands.Work{Steps: []commands.Step{
		{Name: "report", Script: "cat out.* | sort -n", Needs: []string{"simulate"}},
		{Name: "simulate", Argv: []string{"./simulate", "--seed={}"}, Array: seeds, Limits: commands.Limits{Retries: 2}},
	}}
	plan, _ := work.Plan()
	for _, step := range plan {
		fmt.Println(step.Wave, step.Name, step.Tasks, step.Command)
	}
	// Output:
	// 1 simulate 10 ./simulate --seed=10
	// 2 report 1 cat out.* | sort -n
}
