package main

import (
	"io"
	"strings"
	"testing"
)

func TestRatiosShowMissesAndMissingPeers(t *testing.T) {
	all := results{
		"bobbin.tasks.rate":         {unit: "tasks/s", values: []float64{900, 1000, 1100}},
		"bobbin.tasks.one_task_p50": {unit: "ms", values: []float64{0.5}},
	}
	o := &options{runs: 1}
	for _, peer := range []string{`printf 'spark.standalone.tasks100k.rate\t100\ttasks/s\nray.one_task_p50\t2\tms\n'`, "exit 127"} {
		if err := o.runPeer(t.Context(), peer, "", all, io.Discard, io.Discard); err != nil {
			t.Fatal(err)
		}
	}
	var out strings.Builder
	printRatios(&out, []string{"tasks"}, all)
	for _, want := range []string{"1000 tasks/s (900 to 1100)", "| 10 (9 to 11) | 20, missed |", "| ray.tasks10k.rate | missing |", "| 2 ms | 4 | 2 |"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the table lacks %q:%s", want, &out)
		}
	}
	if o.runPeer(t.Context(), `printf 'x.checksum\t1:2\ttext\n'`, "1:3", all, io.Discard, io.Discard) == nil {
		t.Error("a peer's wrong answer was accepted")
	}
}
