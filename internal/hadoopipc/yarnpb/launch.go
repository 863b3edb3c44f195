package yarnpb

import (
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// Service is the key of the service data that holds a Launch. It is also the label of the
// nodes that have a Hadoop port, which keeps Hadoop applications off the others.
const Service = "hadoop"

// Spec wraps the launch for its way to a node.
func (x *Launch) Spec() *api.LaunchSpec {
	data, _ := proto.Marshal(x) // It has no required field, and its text is not checked.
	return &api.LaunchSpec{Argv: []string{"bash"}, ServiceData: map[string][]byte{Service: data}}
}
