package join

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/fixture"
	"github.com/bobbin-cluster/bobbin/internal/ondisk"
)

func TestVersion1OfTheManagersAddressesOpensWhole(t *testing.T) {
	want := []string{"a:7710", "[::1]:7710"}
	dir := fixture.Open(t, "managers-v1", func(dir string) {
		if err := Remember(dir, want); err != nil {
			t.Fatal(err)
		}
	})
	if got, err := ondisk.Read[[]string](filepath.Join(dir, addressesFile), addressesVersion); err != nil || !slices.Equal(got, want) {
		t.Error(got, err)
	}
}
