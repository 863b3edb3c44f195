package split_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/formats/formattest"
	"github.com/bobbin-cluster/bobbin/internal/formats/split"
	"github.com/bobbin-cluster/bobbin/internal/formats/text"
	"github.com/bobbin-cluster/bobbin/internal/storage"
)

const mib = 1 << 20

// sparseFiles makes a folder of files with the given sizes.
func sparseFiles(t *testing.T, extension string, sizes ...int64) storage.Path {
	dir := t.TempDir()
	for i, size := range sizes {
		if err := os.Truncate(formattest.Write(t, dir, fmt.Sprintf("%04d%s", i, extension), ""), size); err != nil {
			t.Fatal(err)
		}
	}
	return storage.NewPath(storage.Local{}, dir)
}

func plan(t *testing.T, input storage.Path, options split.Options) []split.Split {
	options.Indivisible = text.Compressed
	splits, err := split.Plan(context.Background(), input, options)
	if err != nil {
		t.Fatal(err)
	}
	return splits
}

func TestCoresGetEqualWork(t *testing.T) {
	for _, test := range []struct {
		name      string
		extension string
		sizes     []int64
		cores     int
		want      int
	}{
		{"a tiny file", "", []int64{10}, 8, 1},
		{"empty files", "", []int64{0, 0}, 8, 1},
		{"one wave", "", []int64{100 * mib}, 4, 4},
		{"whole waves", "", []int64{1100 * mib}, 2, 6},
		{"many small files", "", slices.Repeat([]int64{10_000}, 1000), 4, 4},
		{"unequal files", "", []int64{70 * mib, 10 * mib, 40 * mib}, 2, 2},
		{"an archive", ".gz", []int64{900 * mib}, 4, 1},
	} {
		splits := plan(t, sparseFiles(t, test.extension, test.sizes...), split.Options{Cores: test.cores})
		if len(splits) != test.want {
			t.Errorf("%s: %d splits, want %d", test.name, len(splits), test.want)
		}
		var covered []int64
		for _, s := range splits {
			for _, piece := range s.Pieces {
				if piece.Start == 0 {
					covered = append(covered, 0)
				}
				if last := &covered[len(covered)-1]; piece.Start == *last {
					*last = piece.End
				}
			}
		}
		if !slices.Equal(covered, test.sizes) {
			t.Errorf("%s: the pieces cover %v", test.name, covered)
		}
	}
}

func TestTooManySplitsAreRefused(t *testing.T) {
	_, err := split.Plan(t.Context(), sparseFiles(t, "", 100*mib), split.Options{Size: 1})
	formattest.WantError(t, err, "more than 1000000 splits")
}
