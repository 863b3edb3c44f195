package scheduler

import (
	"maps"
	"math"
	"slices"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// A vector holds an amount of each resource, indexed by dimension. Past its end all is zero.
type vector []int64

// The dimensions that always exist. Named resources follow in the order they were first seen.
const (
	cores = iota
	memory
	firstNamed
)

// slack absorbs rounding when shares are compared, so that three thirds make a whole.
const slack = 1e-9

func (v vector) at(d int) int64 {
	if d < len(v) {
		return v[d]
	}
	return 0
}

// add adds n times other to v.
func (v *vector) add(other vector, n int) {
	if missing := len(other) - len(*v); missing > 0 {
		*v = append(*v, make(vector, missing)...)
	}
	for d, amount := range other {
		(*v)[d] += int64(n) * amount
	}
}

// plus returns v with n times other added.
func (v vector) plus(other vector, n int) vector {
	sum := slices.Clone(v)
	sum.add(other, n)
	return sum
}

// fitsIn ignores what v does not use, so that room may be overdrawn there.
func (v vector) fitsIn(room vector) bool {
	for d, amount := range v {
		if amount > 0 && amount > room.at(d) {
			return false
		}
	}
	return true
}

// timesIn returns how often v fits in room, up to MaxAskCount.
func (v vector) timesIn(room vector) int {
	times := int64(MaxAskCount)
	for d, amount := range v {
		if amount > 0 {
			times = min(times, max(room.at(d), 0)/amount)
		}
	}
	return int(times)
}

// partIn returns the fraction of v that room has, in the resource where it has least.
func (v vector) partIn(room vector) float64 {
	part := math.Inf(1)
	for d, amount := range v {
		if amount > 0 {
			part = min(part, float64(max(room.at(d), 0))/float64(amount))
		}
	}
	return part
}

// portion returns a fraction of an amount, rounded down.
func portion(fraction float64, amount int64) int64 {
	return int64(fraction*float64(amount) + 1e-6)
}

func (v vector) portion(fraction float64) vector {
	part := make(vector, len(v))
	for d, amount := range v {
		part[d] = portion(fraction, amount)
	}
	return part
}

// dominantShare returns the largest fraction of total that amount gives for any resource in of.
func dominantShare(of, total vector, amount func(d int) int64) float64 {
	share := 0.0
	for d, whole := range total {
		if whole > 0 && of.at(d) > 0 {
			share = max(share, float64(amount(d))/float64(whole))
		}
	}
	return share
}

// dimensions names the places of a vector.
type dimensions []string

// maxDimensions bounds the kinds of resource that requests can bring into a cluster.
const maxDimensions = 256

func (ds *dimensions) vector(r *api.Resources) vector {
	v := vector{cores: r.GetCores(), memory: r.GetMemoryBytes()}
	if len(r.GetNamed()) == 0 {
		return v
	}
	for _, name := range slices.Sorted(maps.Keys(r.GetNamed())) {
		if r.GetNamed()[name] == 0 {
			continue
		}
		d := slices.Index(*ds, name)
		if d < 0 {
			d, *ds = len(*ds), append(*ds, name)
		}
		v = append(v, make(vector, max(d+1-len(v), 0))...)
		v[d] = r.GetNamed()[name]
	}
	return v
}

func (ds dimensions) resources(v vector) *api.Resources {
	r := api.NewResources(v.at(cores), v.at(memory))
	for d := firstNamed; d < len(v); d++ {
		if v[d] == 0 {
			continue
		}
		if r.Named == nil {
			r.Named = map[string]int64{}
		}
		r.Named[ds[d]] = v[d]
	}
	return r
}

func (ds dimensions) text(d int, amount int64) string { return api.ResourceText(ds[d], amount) }
