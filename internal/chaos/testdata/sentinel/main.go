// Sentinel is an application master that registers, and then only stays alive.
package main

import (
	"context"
	"log"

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
	for range session.Events() {
	}
	log.Fatal(session.Err())
}
