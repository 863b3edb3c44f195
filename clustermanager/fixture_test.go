package clustermanager_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/internal/fixture"
)

func storedRecord(t testing.TB) []byte {
	return fixture.Bytes(t, "record-v1", func() []byte {
		c := clustermanager.NewConfig()
		c.Name, c.Args, c.Executor.Cores, c.Tasks.LocalityWait = "count", []string{"in", "out"}, 3, time.Minute
		return c.Record()
	})
}

func TestVersion1OfARecordOpensWhole(t *testing.T) {
	c, err := clustermanager.ParseRecord(storedRecord(t))
	if err != nil || c.Name != "count" || !slices.Equal(c.Args, []string{"in", "out"}) || c.Executor.Cores != 3 || c.Tasks.LocalityWait != time.Minute {
		t.Errorf("%+v, %v", c, err)
	}
}

func FuzzParseRecord(f *testing.F) {
	f.Add(storedRecord(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := clustermanager.ParseRecord(data); err == nil && c.Validate() == nil {
			if _, err := clustermanager.ParseRecord(c.Record()); err != nil {
				t.Error(err)
			}
		}
	})
}

// Whatever is set must survive being stored.
func FuzzSettings(f *testing.F) {
	f.Add("speculation.multiplier", "NaN")
	f.Add("speculation.multiplier", "Inf")
	f.Add("executor.resource.gpu", "2")
	f.Add("scheduler.pools", "a: {weight: 2, pools: {b: }}")
	f.Add("scheduler.pools", "a: &a {pools: *a}")
	path := filepath.Join(f.TempDir(), "pools.yaml")
	f.Fuzz(func(t *testing.T, key, value string) {
		if key == "scheduler.pools" {
			if err := os.WriteFile(path, []byte(value), 0o600); err != nil {
				t.Fatal(err)
			}
			value = path
		}
		if c := clustermanager.NewConfig(); c.Set(key, value) == nil && c.Validate() == nil {
			if _, err := clustermanager.ParseRecord(c.Record()); err != nil {
				t.Error(err)
			}
		}
	})
}
