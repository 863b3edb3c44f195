package shuffle

import (
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/apptls"
	"github.com/bobbin-cluster/bobbin/internal/fixture"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/account"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/disk"
)

func TestVersion1OfATenantsRecordOpensWhole(t *testing.T) {
	disks := disk.NewSet([]string{t.TempDir()}, 0)
	service, err := Open(fixture.Open(t, "tenant-v1", func(dir string) {
		service, err := Open(dir, disks)
		must(t, err)
		_, err = service.Admit("ours", "our secret", account.Current(), disks.Pick())
		must(t, err)
	}), disks)
	must(t, err)
	identity, err := apptls.NewIdentity("our secret")
	must(t, err)
	if got := service.tenants[identity.Name()]; got == nil || got.Application != "ours" || got.Secret != "our secret" {
		t.Errorf("the tenants are %+v", service.tenants)
	}
}
