package main

import (
	"cmp"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bobbin-cluster/bobbin/appmaster/commands"
	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/internal/exit"
	"github.com/bobbin-cluster/bobbin/internal/units"
)

// runFlags is what `bobbin run` is told besides the application's settings.
type runFlags struct {
	work                  commands.Work
	limits                commands.Limits
	array, each, workflow string
}

func newRunCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run a command once, as an array or for each line of a list, or run a workflow",
		Long: `Run a command once, as an array or for each line of a list, or run a workflow.

{} in an argument stands for the index or the line, and a task also gets them as
$BOBBIN_INDEX and $BOBBIN_ITEM. The command is never shell text; a workflow's are.`,
		Example: `  bobbin run --array 1-1000 --retries 2 -- ./simulate --seed {}
  find logs -name '*.log' | bobbin run --each - -- gzip -- {}
  bobbin run -f workflow.yaml --dry-run`,
	}
	readConfig := addApplicationFlags(command)
	var f runFlags
	flags := command.Flags()
	flags.StringVar(&f.array, "array", "", "run a task for each index, as in 1-1000, 0-99:3 or 1,5,10-20")
	flags.StringVar(&f.each, "each", "", "run a task for each line of this file, or of stdin for -")
	flags.StringVarP(&f.workflow, "file", "f", "", "run the steps of this workflow, for which the limits below are defaults")
	flags.IntVar(&f.limits.Cores, "cores", 0, "cores for each task, set aside and enforced (default 1, not enforced)")
	flags.Var((*units.Size)(&f.limits.MemoryBytes), "memory", "memory for each task, set aside and enforced")
	flags.StringToIntVar(&f.limits.Resources, "resource", nil, "named resources for each task, as in gpu=1")
	flags.IntVar(&f.limits.Retries, "retries", 0, "how often to run a failed task again")
	flags.DurationVar(&f.limits.Timeout, "timeout", 0, "end a try that takes longer than this")
	flags.IntVarP(&f.work.MaxRunning, "max-running", "j", 0, "the most tasks to run at once")
	flags.BoolVar(&f.work.FailFast, "fail-fast", false, "stop everything when a task fails for good")
	flags.BoolVarP(&f.work.KeepOrder, "keep-order", "k", false, "print the tasks' output in their order, not as they end")
	flags.BoolVar(&f.work.Live, "live", false, "print lines as they are written, not task by task")
	dryRun := flags.Bool("dry-run", false, "show what would run, and run nothing")
	output := cli.AddOutputFlag(command)

	command.RunE = func(command *cobra.Command, args []string) error {
		config, err := readConfig()
		if err != nil {
			return err
		}
		if flags.Changed("output") && !*dryRun {
			return exit.Usagef("-o is the format of --dry-run; to save the tasks' output, redirect it")
		}
		if err := f.read(command, args); err != nil {
			return exit.Usagef("%v", err)
		}
		if *dryRun {
			return showPlan(&f.work, output)
		}
		return f.work.Submit(command.Context(), config)
	}
	return command
}

// read completes the work, and checks it.
func (f *runFlags) read(command *cobra.Command, args []string) (err error) {
	given := command.Flags().Changed
	step := commands.Step{Argv: args, Each: given("each"), Limits: f.limits}
	switch {
	case given("cores") && f.limits.Cores == 0:
		return errors.New("--cores must be at least 1")
	case given("file") && (len(args) > 0 || given("array") || given("each")):
		return errors.New("a workflow has its own commands, so -f goes with no COMMAND, --array or --each")
	case given("file"):
		if f.work.Steps, err = commands.ReadWorkflow(f.workflow, command.InOrStdin(), f.limits); err != nil {
			return err
		}
		return f.work.Check()
	case len(args) == 0:
		return errors.New("there is nothing to run: give -- COMMAND, or -f WORKFLOW")
	case given("array") && given("each"):
		return errors.New("give --array or --each, not both")
	case given("array"):
		if step.Array, err = commands.ParseArray(f.array); err != nil {
			return err
		}
	}
	// A mistake is reported before the list is waited for.
	f.work.Steps = []commands.Step{step}
	if err := f.work.Check(); err != nil || !step.Each {
		return err
	}
	f.work.Steps[0].Items, err = commands.ReadItemFile(f.each, command.InOrStdin())
	return err
}

func showPlan(work *commands.Work, output *cli.Output) error {
	plan, err := work.Plan()
	if err != nil {
		return err
	}
	return output.Print(plan, func(t *cli.Table) {
		t.Row("WAVE", "STEP", "TASKS", "INDICES", "NEEDS", "LIMITS", "COMMAND")
		for _, s := range plan {
			t.Row(s.Wave, cmp.Or(s.Name, "-"), s.Tasks, cmp.Or(s.Indices, "-"), cmp.Or(strings.Join(s.Needs, ","), "-"), cmp.Or(s.Limits, "-"), s.Command)
		}
	})
}
