package events

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
)

func Example() {
	log := NewLog(os.Stdout)
	var bus Bus
	bus.Listen(log.Write)
	bus.Post(Event{Type: JobStarted, Job: &Job{Name: "count"}})
	bus.Close(context.Background())
	fmt.Println(log.Flush())
	// Output:
	// {"type":"jobStarted","time":"0001-01-01T00:00:00Z","job":{"id":0,"name":"count","stage":0}}
	// <nil>
}

func TestASlowListenerMissesOnlyTaskEventsAndIsToldHowMany(t *testing.T) {
	var bus Bus
	counts, stuck, release := map[Type]int{}, make(chan struct{}), make(chan struct{})
	bus.Listen(func(event Event) {
		if event.Type == JobStarted {
			close(stuck)
			<-release
		}
		counts[event.Type] += max(event.Count, 1)
	})
	bus.Post(Event{Type: JobStarted})
	<-stuck
	for range queueLimit + 5 {
		bus.Post(Event{Type: TaskEnded})
	}
	bus.Post(Event{Type: JobEnded})
	close(release)
	bus.Close(t.Context())
	if counts[TaskEnded] != queueLimit || counts[Dropped] != 5 || counts[JobEnded] != 1 {
		t.Errorf("heard %v", counts)
	}
}

func TestTheLogKeepsEveryFailureButOnlySoManySuccesses(t *testing.T) {
	var file bytes.Buffer
	log := NewLog(&file)
	log.Write(Event{Type: StageStarted, Stage: &Stage{}})
	for range successesPerStage + 3 {
		log.Write(Event{Type: TaskEnded, Task: &Task{}})
	}
	log.Write(Event{Type: TaskEnded, Task: &Task{}, Error: "no luck"})
	log.Write(Event{Type: StageEnded, Stage: &Stage{}})
	if err := log.Flush(); err != nil {
		t.Fatal(err)
	}
	file.WriteString(`{"type":"cut sh`)
	counts := map[Type]int{}
	for event, err := range Read(&file) {
		if err != nil {
			t.Fatal(err)
		}
		counts[event.Type] += max(event.Count, 1)
	}
	if counts[TaskEnded] != successesPerStage+1 || counts[Dropped] != 3 || counts[StageEnded] != 1 {
		t.Errorf("read %v", counts)
	}
}

func TestANewerLogIsRefused(t *testing.T) {
	var last error
	for _, err := range Read(strings.NewReader(`{"application":{"format":99}}`)) {
		last = err
	}
	if last == nil || !strings.Contains(last.Error(), "format 99") {
		t.Errorf("got %v", last)
	}
}
