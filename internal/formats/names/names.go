// Package names matches the fields of a record type to the columns of a file.
package names

import (
	"fmt"
	"strings"
	"unicode"
)

// Fold makes CustomerID, customer_id and "Customer ID" one name.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune("_-.\ufeff", r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// Pick finds a field's column: the one with its very name, or else the only one like it.
func Pick(names []string, field string) (int, error) {
	var exact, alike []int
	folded := Fold(field)
	for i, name := range names {
		if name == field {
			exact = append(exact, i)
		} else if Fold(name) == folded {
			alike = append(alike, i)
		}
	}
	if len(exact) == 0 {
		exact = alike
	}
	switch len(exact) {
	case 0:
		return 0, fmt.Errorf("no column is named %s: there are %.60q", field, names[:min(len(names), 20)])
	case 1:
		return exact[0], nil
	}
	return 0, fmt.Errorf("columns %d (%q) and %d (%q) could both be %s", exact[0]+1, names[exact[0]], exact[1]+1, names[exact[1]], field)
}
