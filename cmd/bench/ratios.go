package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// A contest is a row's peers, and the figures of theirs that it is set against.
type contest struct {
	// peers are scripts in cmd/bench/peers, with their arguments.
	peers  []string
	ratios []ratio
}

// A ratio is how many times better Bobbin's figure is than a peer's. A rate is better
// high; a time or a size is better low. Without a target it is only a mark to see by.
type ratio struct {
	ours, theirs string
	target       float64
}

func dataContest(job, sparksBest string) contest {
	spark := "spark.standalone." + job + "-" + sparksBest
	return contest{
		[]string{"spark.sh standalone " + job + "-" + sparksBest, "duckdb.sh " + job, "plain.sh " + job},
		[]ratio{
			{job + ".wall", spark + ".job", 3}, {job + ".peak_rss", spark + ".peak_rss", 3},
			{job + ".wall", "duckdb." + job + ".job", 0}, {job + ".wall", "plain." + job + ".job", 0},
		},
	}
}

// contests is by row. YuniKorn has no package, so its figure must come through --peer.
var contests = map[string]contest{
	"wordcount": dataContest("wordcount", "df"),
	"sort":      dataContest("sort", "df"),
	"join":      dataContest("join", "rdd"),
	"pagerank":  dataContest("pagerank", "df"),
	"tasks": {[]string{"spark.sh standalone tasks100k latency", "ray.sh"}, []ratio{
		{"tasks.rate", "spark.standalone.tasks100k.rate", 20}, {"tasks.rate", "ray.tasks10k.rate", 0},
		{"tasks.one_task_p50", "ray.one_task_p50", 2}, {"tasks.shuffle_p50", "spark.standalone.latency.shuffle_p50", 10},
	}},
	"cold": {[]string{"spark.sh standalone cold"}, []ratio{
		{"cold.known_program_p50", "spark.standalone.cold.wall", 30}, {"cold.new_program", "spark.standalone.cold.wall", 0},
	}},
	"placements": {nil, []ratio{{"placements.fill", "yunikorn.placements", 25}, {"placements.full_cluster", "yunikorn.placements", 25}}},
	"grants":     {nil, []ratio{{"grants", "yunikorn.placements", 4}}},
	"failover": {[]string{"nomad.sh failover"}, []ratio{
		{"leader_kill_to_submit", "nomad.leader_kill_to_submit", 3}, {"idle_rss.leader", "nomad.idle_rss.leader", 2},
	}},
	"containers": {[]string{"slurm.sh", "nomad.sh latency batch"}, []ratio{
		{"batch1000", "slurm.batch1000", 5}, {"batch1000", "nomad.batch1000", 5},
		{"submit_to_running_p50", "nomad.submit_to_running_p50", 2}, {"idle_rss.node", "nomad.idle_rss.client", 3},
	}},
	// Its peer is the row hadoop-yarn.
	"hadoop": {nil, []ratio{
		{"hadoop.master_start", "bobbin.yarn.master_start", 3}, {"hadoop.containers", "bobbin.yarn.containers", 2},
		{"hadoop.idle_rss", "bobbin.yarn.idle_rss", 5},
	}},
	"commands": {[]string{"parallel.sh", "hyperqueue.sh rate_no_output"}, []ratio{
		{"commands.yarn_client", "bobbin.commands.xargs", 0.7}, {"commands.yarn_cluster", "bobbin.commands.xargs", 0.7},
		{"commands.yarn_client", "parallel.rate", 5},
		{"commands.yarn_client", "hyperqueue.rate_no_output", 1},
	}},
}

// text gives the median, and the range if there is one.
func (f *figure) text() string {
	text := rounded(median(f.values)) + " " + f.unit
	if least, most := slices.Min(f.values), slices.Max(f.values); least != most {
		text += fmt.Sprintf(" (%s to %s)", rounded(least), rounded(most))
	}
	return text
}

// printRatios writes a Markdown table of the rows' contests.
func printRatios(out io.Writer, names []string, all results) {
	fmt.Fprint(out, "\n| Figure | Bobbin | Peer's figure | Peer | Times better | Target |\n|---|---|---|---|---|---|\n")
	for _, name := range names {
		for _, r := range contests[name].ratios {
			ours, theirs := all["bobbin."+r.ours], all[r.theirs]
			if ours == nil {
				continue
			}
			peer, times, target := "missing", "", ""
			if r.target > 0 {
				target = fmt.Sprint(r.target)
			}
			if theirs != nil {
				better := median(theirs.values) / median(ours.values)
				if strings.HasSuffix(ours.unit, "/s") {
					better = 1 / better
				}
				if peer, times = theirs.text(), fmt.Sprintf("%.3g", better); better < r.target {
					target += ", missed"
				}
			}
			fmt.Fprintf(out, "| %s | %s | %s | %s | %s | %s |\n", r.ours, ours.text(), r.theirs, peer, times, target)
		}
	}
}
