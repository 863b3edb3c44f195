package clustermanager_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	_ "github.com/bobbin-cluster/bobbin/clustermanager/builtin"
)

func ExampleRegistry_Find() {
	name, _, _ := cm.Default.Find("yarn://rm1:8030,rm2:8030")
	fmt.Println(name)
	// Output: yarn
}

func ExampleConfig_Set() {
	config := cm.NewConfig()
	fmt.Println(config.Set("task.max-failures", "8"), config.Tasks.MaxFailures)
	fmt.Println(config.Set("spark.task.maxFailures", "8"))
	// Output:
	// <nil> 8
	// unknown setting "spark.task.maxFailures"; the nearest is "task.max-failures"
}

func TestABadValueIsRefusedWithItsKey(t *testing.T) {
	for _, setting := range []string{
		"task.max-failures=0", "dynamic.max=many", "executor.timeout=10", "speculation.enabled=maybe",
		"speculation.multiplier=NaN", "scheduler.mode=fare", "driver.max-result-size=-1g", "executor.resource.gpu=-1",
	} {
		key, value, _ := strings.Cut(setting, "=")
		if err := cm.NewConfig().Set(key, value); err == nil || !strings.HasPrefix(err.Error(), setting+": ") {
			t.Errorf("%s: %v", setting, err)
		}
	}
}

func readPools(t *testing.T, name, text string) ([]cm.PoolConfig, error) {
	t.Helper()
	dir, config := t.TempDir(), cm.NewConfig()
	if err := os.WriteFile(filepath.Join(dir, "pools.yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	err := config.Set("scheduler.pools", filepath.Join(dir, name))
	return config.Tasks.Pools, err
}

func TestAPoolFileSavedOnWindowsReadsTheSame(t *testing.T) {
	pools, err := readPools(t, "pools.yaml", "\ufeffetl:\r\n  weight: 2\r\n\r\n  mode: FAIR\r\n")
	if want := []cm.PoolConfig{{Name: "etl", Weight: 2, Fair: true}}; err != nil || !reflect.DeepEqual(pools, want) {
		t.Errorf("got %+v, %v", pools, err)
	}
}

func TestABadPoolFileIsRefusedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"a:\n  wieght: 2\n":      `line 2: unknown key "wieght"; the nearest is "weight"`,
		"a: {weight: 0}\n":       "line 1: want a whole number",
		"a:\n  pools:\n    a:\n": `line 3: two pools are named "a"`,
		"- a\n":                  "line 1: want pools by name",
		"a: 2\n":                 `line 1: want the settings of pool "a"`,
		"":                       "names no pool",
	} {
		if _, err := readPools(t, "pools.yaml", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %s", text, err, want)
		}
	}
	if _, err := readPools(t, "pool.yaml", ""); err == nil || !strings.HasSuffix(err.Error(), `pools.yaml"`) {
		t.Errorf("a missing file: %v", err)
	}
}
