// Sentinel is an application master that registers, and then only stays alive. With an argument
// it succeeds at once.
package main

import (
	"context"
	"log"
	"os"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

func main() {
	c, err := client.FromEnvironment()
	if err != nil {
		log.Fatal(err)
	}
	session, err := c.RegisterMaster(context.Background(), client.MasterOptions{})
	if err != nil {
		log.Fatal(err)
	}
	if len(os.Args) > 1 {
		if err := session.Finish(context.Background(), api.FinalStatus_FINAL_STATUS_SUCCEEDED, 0, ""); err != nil {
			log.Fatal(err)
		}
		return
	}
	for range session.Events() {
	}
	log.Fatal(session.Err())
}
