package main

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/bobbin-cluster/bobbin/cmd/bench/internal/inputs"
	"github.com/bobbin-cluster/bobbin/internal/devcluster"
)

// A dataJob is a program, run on a replicated cluster as a user would run it.
type dataJob struct {
	name, about string
	// command is the program and its first arguments. The inputs or the size follow, and then the output.
	command, inputs []string
	size            int
	checksum        func(parts []string) (string, error)
	want, wantSmall string
	// spark names the faster of Spark's two APIs for the job, and others lists further peers.
	spark  string
	others []string
	// target is the least ratio to Spark.
	target float64
}

func init() {
	for _, j := range []dataJob{
		{name: "wordcount", about: "count 1 GiB of words", inputs: []string{inputs.Words}, want: "999999:2148728274304447"},
		{name: "sort", about: "sort 10M lines of 100 bytes", inputs: []string{inputs.Records}, checksum: crcOfBytes, want: "1000000000:1480368245"},
		{name: "join", about: "join 20M orders to 1M customers", inputs: []string{inputs.Orders, inputs.Customers}, spark: "rdd", want: "1000:2155696667326"},
		{name: "pagerank", about: "rank 5M edges in 10 rounds", inputs: []string{inputs.Edges}, want: "500000:1073593610831141"},
	} {
		j.command, j.others, j.target = []string{"examples/" + j.name}, []string{"duckdb", "plain"}, 3
		j.register()
	}
	for _, j := range []dataJob{
		{
			name: "files", about: "count the words of 50,000 tiny files",
			command: []string{"examples/wordcount"}, inputs: []string{inputs.Notes},
			want: "48796:104327269611418", wantSmall: "40046:86239169265163",
		},
		{
			name: "structs", about: "reduce 3M rows of 24 columns by a string, then by a struct",
			inputs: []string{inputs.Visits},
			want:   "4784:10199317857846", wantSmall: "4576:9672840070847",
		},
		{
			name: "skew", about: "join 10M rows, a third on one key, to 4M",
			inputs: []string{inputs.Clicks, inputs.Profiles},
			want:   "500:1082459781996", wantSmall: "500:1090978023237",
		},
		{
			name: "convert", about: "turn 3M lines of gzip JSON into Parquet",
			inputs: []string{inputs.Events}, checksum: sumOfEvents,
			want: "3000000:6443205695109670", wantSmall: "300000:644279039707202",
		},
		{
			name: "partitions", about: "shuffle 10M numbers from 2,000 partitions into 2,000",
			size: 2000, spark: "rdd",
			want: "1000:2104686778472", wantSmall: "1000:2181370383484",
		},
		{
			name: "loop", about: "100 jobs, each a shuffle of the last one's 200,000 results",
			size: 200_000, spark: "rdd",
			want: "200000:429336509948982", wantSmall: "20000:42920261737908",
		},
	} {
		if j.target = 2; j.command == nil {
			j.command = []string{"jobs", j.name}
		}
		if j.inputs != nil {
			j.others = []string{"duckdb"}
		}
		j.register()
		j.small().register()
	}
}

func (j dataJob) small() dataJob {
	j.name, j.about, j.want, j.size, j.inputs = inputs.Small(j.name), "a tenth of "+j.name, j.wantSmall, j.size/10, slices.Clone(j.inputs)
	for i, name := range j.inputs {
		j.inputs[i] = inputs.Small(name)
	}
	return j
}

func (j dataJob) register() {
	if j.checksum == nil {
		j.checksum = sumOfRows
	}
	sparkJob := j.name + "-" + cmp.Or(j.spark, "df")
	wall, spark := j.name+".wall", "spark.standalone."+sparkJob
	beside := row{name: j.name, about: j.about + ", under yarn (executors=2, executor-mib=1024)", measure: j.measure, checksum: j.want}
	beside.peers, beside.ratios = []string{"spark.sh standalone " + sparkJob}, []ratio{{wall, spark + ".job", j.target}}
	if j.target > 2 {
		beside.ratios = append(beside.ratios, ratio{j.name + ".peak_rss", spark + ".peak_rss", 3})
	}
	for _, peer := range j.others {
		beside.peers, beside.ratios = append(beside.peers, peer+".sh "+j.name), append(beside.ratios, ratio{wall, peer + "." + j.name + ".job", 0})
	}
	register(beside)
}

func (j dataJob) measure(r *run) error {
	program, err := r.program(j.command[0])
	if err != nil {
		return err
	}
	executors := r.size("executors", 2)
	args := append([]string{
		"--master", "yarn", "--deploy-mode", "cluster", "--num-executors", strconv.Itoa(executors),
		"--executor-memory", fmt.Sprint(r.size("executor-mib", 1024), "m"), program,
	}, j.command[1:]...)
	if j.size > 0 {
		args = append(args, strconv.Itoa(j.size))
	}
	for _, name := range j.inputs {
		path, err := inputs.Ensure(cmp.Or(r.data, r.dir), name)
		if err != nil {
			return err
		}
		args = append(args, path)
	}
	c, err := r.cluster(devcluster.Options{Managers: 3, Nodes: 2, NodeCores: executors, NodeMemoryBytes: 1 << 40})
	if err != nil {
		return err
	}
	out := filepath.Join(r.dir, "out")
	submit := exec.CommandContext(r.ctx, c.Binary, append(append([]string{"submit", "--profile", c.Profile()}, args...), out)...)

	peak := watchMemory(r.dir)
	err = r.timeCommand(j.name+".wall", submit)
	resident := peak()
	if err != nil {
		return err
	}
	parts, err := filepath.Glob(filepath.Join(out, "part-*"))
	if err != nil {
		return err
	}
	if got, err := j.checksum(parts); err != nil || got != j.want {
		return cmp.Or(err, fmt.Errorf("the output's checksum is %s, and should be %s", got, j.want))
	}
	r.report(j.name+".peak_rss", float64(resident)/(1<<20), "MiB")
	return nil
}
