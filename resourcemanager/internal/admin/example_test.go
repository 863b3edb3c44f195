package admin_test

import (
	"fmt"

	"github.com/bobbin-cluster/bobbin/resourcemanager/internal/admin"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
)

func ExampleService_Check() {
	ledger := state.NewAdmin()
	token, _ := admin.Seed(ledger, "alice", "first")
	service := admin.New(admin.Config{State: ledger})

	caller, _ := service.Check(token)
	fmt.Println(caller.Name, caller.Role)
	_, err := service.Check("a guess")
	fmt.Println(err)
	// Output:
	// alice admin
	// the token was not issued by this cluster
}
