package clustermanager

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"go.yaml.in/yaml/v3"

	"github.com/bobbin-cluster/bobbin/internal/suggest"
	"github.com/bobbin-cluster/bobbin/internal/units"
)

// PoolConfig describes a pool of the fair scheduler.
type PoolConfig struct {
	Name string
	// Weight is the pool's share of what is left once minimum shares are met.
	Weight int
	// MinShare is the number of tasks that the pool runs ahead of other pools' needs.
	MinShare int
	// Fair shares the pool between its jobs, rather than run them in order.
	Fair  bool
	Pools []PoolConfig
}

// setPools reads the file where the application is submitted, so that a mistake is
// found before anything runs and no node needs the file.
func (c *Config) setPools(path string) error {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		beside, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "*.y*ml"))
		return suggest.Unknown("pool file", path, beside)
	} else if err != nil {
		return err
	}
	var file yaml.Node
	if err := yaml.Unmarshal(text, &file); err != nil {
		return err
	}
	if len(file.Content) == 0 {
		return errors.New("the file names no pool")
	}
	pools, err := parsePools(file.Content[0], map[string]bool{})
	if err != nil {
		return err
	}
	c.Tasks.Pools, c.Tasks.Fair = pools, true
	return nil
}

func parsePools(node *yaml.Node, seen map[string]bool) ([]PoolConfig, error) {
	if node.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("line %d: want pools by name, such as \"etl: {weight: 2}\"", node.Line)
	}
	var pools []PoolConfig
	for i := 0; i < len(node.Content); i += 2 {
		name := node.Content[i]
		if seen[name.Value] {
			return nil, fmt.Errorf("line %d: two pools are named %q", name.Line, name.Value)
		}
		seen[name.Value] = true
		pool, err := parsePool(name.Value, node.Content[i+1], seen)
		if err != nil {
			return nil, err
		}
		pools = append(pools, pool)
	}
	return pools, nil
}

func parsePool(name string, node *yaml.Node, seen map[string]bool) (PoolConfig, error) {
	pool := PoolConfig{Name: name, Weight: 1}
	if node.Kind != yaml.MappingNode && node.Tag != "!!null" {
		return pool, fmt.Errorf("line %d: want the settings of pool %q, such as {weight: 2}", node.Line, name)
	}
	for i := 0; i < len(node.Content); i += 2 {
		var err error
		key, value := node.Content[i], node.Content[i+1]
		switch key.Value {
		case "weight":
			pool.Weight, err = units.CountFrom(1)(value.Value)
		case "min-share":
			pool.MinShare, err = units.CountFrom(0)(value.Value)
		case "mode":
			pool.Fair, err = parseFair(value.Value)
		case "pools":
			if pool.Pools, err = parsePools(value, seen); err != nil {
				return pool, err
			}
		default:
			err = suggest.Unknown("key", key.Value, []string{"weight", "min-share", "mode", "pools"})
		}
		if err != nil {
			return pool, fmt.Errorf("line %d: %w", key.Line, err)
		}
	}
	return pool, nil
}
