// Holder is an application master that keeps COUNT sleeping containers until FILE exists, and
// then finishes with the exit code in that file. It keeps a line for each attempt in its checkpoint.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	ctx, count, file := context.Background(), must(strconv.ParseInt(os.Args[1], 10, 64)), os.Args[2]
	c := must(client.FromEnvironment())
	nodes := must(c.NewNodeClient())
	session := must(c.RegisterMaster(ctx, client.MasterOptions{}))
	history := fmt.Appendf(must(session.Checkpoint(ctx)), "attempt %d\n", session.Registered().GetAttempt())
	check(session.SetCheckpoint(ctx, history))

	var granted, ended int64
	for poll := time.Tick(20 * time.Millisecond); ; {
		session.Ask(&api.Ask{Total: count + ended, Size: api.NewResources(1, 64<<20)})
		session.SetProgress(&api.Progress{Items: []*api.ProgressItem{{Label: "sleepers", Done: ended, Running: granted - ended, Total: count + ended}}})
		select {
		case news, open := <-session.Events():
			if !open {
				log.Fatal(session.Err())
			}
			for _, grant := range news.Grants {
				if nodes.Start(ctx, client.Launch{Grant: grant, Spec: &api.LaunchSpec{Argv: []string{"sleep", "600"}}})[0] != nil {
					session.Release(grant.GetContainerId())
				}
			}
			granted, ended = granted+int64(len(news.Grants)), ended+int64(len(news.Completions))
		case <-poll:
		}
		if text, _ := os.ReadFile(file); len(text) > 0 && granted-ended == count {
			result, code := api.FinalStatus_FINAL_STATUS_SUCCEEDED, must(strconv.Atoi(string(text)))
			if code != 0 {
				result = api.FinalStatus_FINAL_STATUS_FAILED
			}
			check(session.Confirm(ctx))
			check(session.Finish(ctx, result, int32(code), fmt.Sprintf("%s%d grants", history, granted)))
			return
		}
	}
}
