package clustermanager_test

import (
	"slices"
	"testing"

	"github.com/bobbin-cluster/bobbin/clustermanager"
)

func TestARecordKeepsArgumentsThatAreNotUTF8(t *testing.T) {
	config := clustermanager.NewConfig()
	config.Args = []string{"", "caf\xe9"}
	if again, err := clustermanager.ParseRecord(config.Record()); err != nil || !slices.Equal(again.Args, config.Args) {
		t.Errorf("%q, %v", again.Args, err)
	}
}
