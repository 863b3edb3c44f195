package standalone

import (
	"strconv"
	"testing"
)

// The numbers are converted without a check, and the memory is multiplied by a mebibyte.
func FuzzLocalClusterURL(f *testing.F) {
	f.Add("local-cluster[2, 4, 1024]")
	f.Add("local-cluster[0,1,99999999999999]")
	f.Fuzz(func(t *testing.T, url string) {
		for i, text := range localClusterURL.FindStringSubmatch(url) {
			if n, err := strconv.ParseInt(text, 10, 43); i > 0 && (err != nil || n < 1) {
				t.Errorf("%q was accepted as a number", text)
			}
		}
	})
}
