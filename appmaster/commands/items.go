package commands

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bobbin-cluster/bobbin/internal/units"
)

const (
	// maxListBytes bounds all lists together, which the driver holds.
	maxListBytes = 128 * units.MiB
	// maxItemBytes leaves room within the 128 KiB that Linux allows one argument.
	maxItemBytes = 100 * units.KiB
)

// readText reads at most limit bytes, in the encoding that a byte-order mark names.
func readText(from io.Reader, limit int64) (string, error) {
	var text strings.Builder
	n, err := io.Copy(&text, io.LimitReader(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), limit+1))
	if n > limit {
		return "", fmt.Errorf("it is over the limit of %s", units.FormatSize(limit))
	}
	return text.String(), err
}

// readItems returns the lines of a list, as they are but for their ends. Blank ones are left out.
func readItems(from io.Reader) ([]string, error) {
	text, err := readText(from, maxListBytes)
	if err != nil {
		return nil, err
	}
	end := "\n"
	if !strings.Contains(text, end) {
		end = "\r"
	}
	items, number := []string{}, 0
	for line := range strings.SplitSeq(text, end) {
		number++
		if line = strings.TrimRight(line, "\r"); strings.TrimSpace(line) == "" {
			continue
		}
		if err := checkItem(line); err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		if items = append(items, line); len(items) > MaxTasks {
			return nil, errTooMany
		}
	}
	return items, nil
}

// ReadItemFile returns the lines of a list, which is on stdin if the path is "-". Blank ones are left out.
func ReadItemFile(path string, stdin io.Reader) ([]string, error) {
	name := "the list on stdin"
	if path != "-" {
		name = "the list " + path
		file, err := os.Open(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, withoutPath(err))
		}
		defer file.Close()
		stdin = file
	}
	items, err := readItems(stdin)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, withoutPath(err))
	}
	return items, nil
}

func withoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}

func checkItem(item string) error {
	if strings.ContainsRune(item, 0) {
		return errors.New("it holds a NUL byte, which no argument can: a list is text, with an item on each line")
	}
	if len(item) > maxItemBytes {
		return fmt.Errorf("it is longer than %s, the limit for an item", units.FormatSize(maxItemBytes))
	}
	return nil
}
