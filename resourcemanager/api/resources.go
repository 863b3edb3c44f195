package api

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/units"
)

// The names of the two resources that every node has.
const (
	ResourceCores  = "cores"
	ResourceMemory = "memory"
)

// Bounds on one Resources value. They keep the sum over any cluster within an int64.
const (
	MaxResourceAmount = 1 << 48
	MaxNamedResources = 6
)

var resourceName = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9._/-]{0,62}$`)

// NewResources returns a size with no named resources.
func NewResources(cores, memoryBytes int64) *Resources {
	return &Resources{Cores: cores, MemoryBytes: memoryBytes}
}

// Plus returns r + other. Like all arithmetic here, it changes neither and takes nil as zero.
func (r *Resources) Plus(other *Resources) *Resources { return r.plusTimes(other, 1) }

// Minus returns r - other, which may be negative.
func (r *Resources) Minus(other *Resources) *Resources { return r.plusTimes(other, -1) }

// Times returns the total of n containers of size r.
func (r *Resources) Times(n int64) *Resources { return new(Resources).plusTimes(r, n) }

func (r *Resources) plusTimes(other *Resources, n int64) *Resources {
	sum := &Resources{
		Cores:       r.GetCores() + n*other.GetCores(),
		MemoryBytes: r.GetMemoryBytes() + n*other.GetMemoryBytes(),
		Named:       maps.Clone(r.GetNamed()),
	}
	for name, amount := range other.GetNamed() {
		if sum.Named == nil {
			sum.Named = map[string]int64{}
		}
		sum.Named[name] += n * amount
	}
	maps.DeleteFunc(sum.Named, func(_ string, amount int64) bool { return amount == 0 })
	return sum
}

// FitsIn reports whether room has at least as much as r of everything.
func (r *Resources) FitsIn(room *Resources) bool {
	for name, amount := range r.GetNamed() {
		if amount > room.GetNamed()[name] {
			return false
		}
	}
	return r.GetCores() <= room.GetCores() && r.GetMemoryBytes() <= room.GetMemoryBytes()
}

// IsZero reports whether r holds nothing.
func (r *Resources) IsZero() bool {
	return r.FitsIn(nil) && (*Resources)(nil).Minus(r).FitsIn(nil)
}

// Validate refuses a value that is empty, negative, out of bounds or badly named.
func (r *Resources) Validate() error {
	if len(r.GetNamed()) > MaxNamedResources {
		return fmt.Errorf("%d named resources; the limit is %d", len(r.GetNamed()), MaxNamedResources)
	}
	if err := cmp.Or(checkAmount(ResourceCores, r.GetCores()), checkAmount(ResourceMemory, r.GetMemoryBytes())); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(r.GetNamed())) {
		if !resourceName.MatchString(name) || name == ResourceCores || name == ResourceMemory {
			return fmt.Errorf("%q cannot name a resource: use a word such as gpu, other than cores and memory", name)
		}
		if err := checkAmount(name, r.GetNamed()[name]); err != nil {
			return err
		}
	}
	if r.IsZero() {
		return errors.New("the size is empty: give it cores or memory")
	}
	return nil
}

func checkAmount(name string, amount int64) error {
	if amount < 0 || amount > MaxResourceAmount {
		return fmt.Errorf("%s must be between 0 and %d, not %d", name, int64(MaxResourceAmount), amount)
	}
	return nil
}

// Text words r for people, as in "2 cores, 4 GiB, 1 gpu".
func (r *Resources) Text() string {
	parts := []string{ResourceText(ResourceCores, r.GetCores())}
	if r.GetMemoryBytes() != 0 {
		parts = append(parts, ResourceText(ResourceMemory, r.GetMemoryBytes()))
	}
	for _, name := range slices.Sorted(maps.Keys(r.GetNamed())) {
		parts = append(parts, ResourceText(name, r.GetNamed()[name]))
	}
	return strings.Join(parts, ", ")
}

// ResourceText words an amount of one resource, as in "1 core", "512 MiB" or "2 gpu".
func ResourceText(name string, amount int64) string {
	switch {
	case name == ResourceMemory:
		return units.FormatSize(amount)
	case name == ResourceCores && amount == 1:
		return "1 core"
	default:
		return fmt.Sprintf("%d %s", amount, name)
	}
}
