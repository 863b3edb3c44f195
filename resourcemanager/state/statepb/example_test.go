package statepb_test

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

// Replicas must store the same bytes, so these messages are encoded deterministically.
func Example() {
	stored, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&statepb.Account{Serial: "first"})
	var account statepb.Account
	fmt.Println(proto.Unmarshal(stored, &account), account.GetSerial())
	// Output: <nil> first
}
