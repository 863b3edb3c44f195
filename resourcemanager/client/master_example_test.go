package client_test

import (
	"context"
	"log"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// The submitter acts as the master, and has the resource manager keep three servers running.
func ExampleMasterSession_SetExecutors() {
	ctx := context.Background()
	c, err := client.Connect(client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	submitted, err := c.Submit(ctx, &api.ApplicationSpec{Name: "servers"})
	if err != nil {
		log.Fatal(err)
	}
	session, err := c.WithToken(submitted.AttemptCredential).RegisterMaster(ctx, client.MasterOptions{})
	if err != nil {
		log.Fatal(err)
	}
	session.SetExecutors(&api.Executors{Count: 3, Template: &api.ContainerTemplate{
		Size: api.NewResources(1, 256<<20), Launch: &api.LaunchSpec{Argv: []string{"/usr/local/bin/serve"}},
	}})
	for news := range session.Events() {
		for _, grant := range news.Grants {
			log.Println("serving on", grant.Host)
		}
	}
	log.Println(session.Err())
}
