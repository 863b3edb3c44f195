package yarnpb

import (
	"path"
	"regexp"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/hadoopipc"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// Service is the key of the service data that holds a Launch. It is also the label of the
// nodes that have a Hadoop port, which keeps Hadoop applications off the others.
const Service = "hadoop"

// SubmitTimeVariable tells a master when its application was submitted.
const SubmitTimeVariable = "APP_SUBMIT_TIME_ENV"

const maxVariables = 4096

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// Spec wraps the launch for its way to a node.
func (x *Launch) Spec() *api.LaunchSpec {
	data, _ := proto.Marshal(x) // It has no required field, and its text is not checked.
	return &api.LaunchSpec{Argv: []string{"bash"}, ServiceData: map[string][]byte{Service: data}}
}

// Check returns the exception for a launch that no node could run.
func (x *LaunchContext) Check() error {
	if len(x.GetServiceData()) > 0 {
		return hadoopipc.Throw(Exceptions+"InvalidAuxServiceException",
			"The auxService:%.80s does not exist: Bobbin runs no auxiliary services", x.GetServiceData()[0].GetService())
	}
	if len(x.GetEnvironment()) > maxVariables {
		return Refuse("the launch has %d variables, and the limit is %d", len(x.GetEnvironment()), maxVariables)
	}
	for _, variable := range x.GetEnvironment() {
		if !variableName.MatchString(variable.GetKey()) {
			return Refuse("%.80q cannot name a variable in a shell", variable.GetKey())
		}
	}
	for _, named := range x.GetResources() {
		if !path.IsAbs(named.GetResource().GetUrl().GetPath()) {
			return Refuse("the resource %.200q has no absolute path", named.GetName())
		}
	}
	if _, err := hadoopipc.ParseCredentials(x.GetCredentials()); err != nil {
		return Refuse("%v", err)
	}
	return nil
}

// Refuse returns YARN's plainest exception.
func Refuse(format string, args ...any) error {
	return hadoopipc.Throw(Exceptions+"YarnException", format, args...)
}
