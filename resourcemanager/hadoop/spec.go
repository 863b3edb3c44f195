package hadoop

import (
	"github.com/bobbin-cluster/bobbin/internal/hadoopconf"
	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/yarnpb"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// Spec translates a submission that came by another way than IPC, for a cluster of these managers.
func Spec(submission *yarnpb.Submission, managers []*api.Manager) (*api.ApplicationSpec, error) {
	return applicationSpec(submission, hadoopconf.Reachable(managers))
}
