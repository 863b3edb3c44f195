package exit

import (
	"errors"
	"fmt"
	"testing"
)

func TestOnlyNilExitsWith0(t *testing.T) {
	for err, want := range map[error]int{
		nil: 0, errors.New("plain"): 1, &Error{}: 1, &Error{Code: 256}: 1, &Error{Code: 7}: 7, fmt.Errorf("outer: %w", Usagef("wrong")): 2,
	} {
		if got := Code(err); got != want {
			t.Errorf("%v exits with %d, want %d", err, got, want)
		}
	}
}
