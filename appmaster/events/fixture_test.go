package events

import (
	"bytes"
	"reflect"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/fixture"
)

func storedLog(t testing.TB) ([]Event, []byte) {
	at, moved := time.Unix(1_800_000_000, 0).UTC(), Bytes{Input: 1, Output: 2, ShuffleRead: 3, ShuffleWrite: 4, Spill: 5}
	events := []Event{
		{Type: ApplicationStarted, Time: at, Application: &Application{
			Format: 1, ID: "application_1_0001", Attempt: 2, Name: "count", Master: "yarn", DeployMode: "cluster", Scheduler: "s", Backend: "b",
		}},
		{Type: ExecutorAdded, Time: at, Executor: &Executor{ID: "e", Node: "n", Host: "h", Cores: 2}},
		{Type: JobStarted, Time: at, Job: &Job{ID: 1, Name: "j", Group: "g", Pool: "p", Stage: 3, Skipped: []int{2}}},
		{Type: TaskEnded, Time: at, Error: "it broke", Task: &Task{
			ID: 9, Stage: 3, StageAttempt: 1, Partition: 4, Attempt: 2, Executor: "e", Node: "n", Locality: "any",
			Speculative: true, Outcome: "FAILED", RunTime: time.Second, Bytes: moved,
		}},
		{Type: StageEnded, Time: at, Stage: &Stage{ID: 3, Attempt: 1, Job: 1, Name: "map", Parents: []int{2}, Tasks: 5, Bytes: moved}},
		{Type: Dropped, Time: at, Count: 7},
		{Type: ApplicationEnded, Time: at},
	}
	return events, fixture.Bytes(t, "events-v1", func() []byte {
		var text bytes.Buffer
		log := NewLog(&text)
		for _, event := range events {
			log.Write(event)
		}
		_ = log.Flush()
		return text.Bytes()
	})
}

func readAll(data []byte) (events []Event, err error) {
	for event, err := range Read(bytes.NewReader(data)) {
		if err != nil {
			return nil, err
		}
		events = append(events, event)
	}
	return events, nil
}

func TestVersion1OfAnEventLogOpensWhole(t *testing.T) {
	want, data := storedLog(t)
	if got, err := readAll(data); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%+v, %v", got, err)
	}
}

func FuzzRead(f *testing.F) {
	_, data := storedLog(f)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		whole, err := readAll(data)
		if half, errHalf := readAll(data[:len(data)/2]); err == nil && (errHalf != nil || len(half) > len(whole)) {
			t.Errorf("a log that was cut short gave %d events of %d, %v", len(half), len(whole), errHalf)
		}
	})
}
