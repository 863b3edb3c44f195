package local

import (
	"fmt"
	"testing"
)

func FuzzMasterURL(f *testing.F) {
	for _, url := range []string{"local", "local[*]", "local[ 4 , 2 ]", "local[0]", "local[99999999999999999999]"} {
		f.Add(url)
	}
	f.Fuzz(func(t *testing.T, url string) {
		if cores, failures, err := parse(url); err == nil {
			if c, f, err := parse(fmt.Sprintf("local[%d,%d]", cores, failures)); err != nil || c != cores || f != failures || min(c, f) < 1 {
				t.Errorf("%d and %d came back as %d and %d, %v", cores, failures, c, f, err)
			}
		}
	})
}
