// Package suggest words the error for a mistyped name.
package suggest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Unknown returns an error saying that name is no known kind, with the nearest valid name.
func Unknown(kind, name string, valid []string) error {
	if len(valid) == 0 {
		return fmt.Errorf("unknown %s %q", kind, name)
	}
	distance := func(to string) int {
		return levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(to))
	}
	nearest := slices.MinFunc(valid, func(a, b string) int {
		return cmp.Or(cmp.Compare(distance(a), distance(b)), cmp.Compare(a, b))
	})
	return fmt.Errorf("unknown %s %q; the nearest is %q", kind, name, nearest)
}
