package scheduler_test

import (
	"fmt"
	"time"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/scheduler"
)

func Example() {
	config, _ := scheduler.ParseConfig(nil)
	s := scheduler.New(config)
	s.SetNode(scheduler.Node{ID: "a", Capacity: api.NewResources(2, 4<<30)})
	s.SetNode(scheduler.Node{ID: "b", Capacity: api.NewResources(1, 4<<30)})

	app := scheduler.Application{ID: 1, User: "alice", Master: api.NewResources(1, 512<<20)}
	app.Queue, _ = s.Admit(app)
	s.AddApplication(app)
	s.AskMaster(app.ID)
	show := func() {
		for _, p := range s.Schedule(time.Now(), 100).Placements {
			fmt.Println(p.Size.Text(), "on", p.Node)
		}
	}
	show()

	_ = s.SetAsks(app.ID, []scheduler.Ask{{Count: 3, Size: api.NewResources(1, 1<<30)}})
	show()
	fmt.Println(s.Explain(app.ID))
	// Output:
	// 1 core, 512 MiB on a
	// 1 core, 1 GiB on b
	// 1 core, 1 GiB on a
	// needs 1 container of 1 core, 1 GiB; the most free on any of 2 nodes is 0 cores
}
