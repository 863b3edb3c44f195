package shuffle_test

import (
	"fmt"
	"os"

	"github.com/bobbin-cluster/bobbin/internal/apptls"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/account"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/disk"
	"github.com/bobbin-cluster/bobbin/nodemanager/shuffle"
)

func Example() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	disks := disk.NewSet([]string{dir + "/disk"}, 0)
	service, _ := shuffle.Open(dir+"/records", disks)
	_, _ = service.Admit("application_1_0001", apptls.NewSecret(), account.Current(), disks.Pick())

	restarted, _ := shuffle.Open(dir+"/records", disks)
	fmt.Println(restarted.Applications())
	// Output: [application_1_0001]
}
