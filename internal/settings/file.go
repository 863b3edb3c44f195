package settings

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/bobbin-cluster/bobbin/internal/suggest"
)

const maxFileBytes = 1 << 20

func loadFile(command *cobra.Command, path string) error {
	pairs, err := readPairs(path)
	if err != nil {
		return err
	}
	var names []string
	for _, flag := range defined(command) {
		names = append(names, flag.Name)
	}
	lines := map[string]int{}
	for pair := range slices.Chunk(pairs, 2) {
		key, origin := pair[0].Value, fmt.Sprintf("%s:%d", path, pair[0].Line)
		switch {
		case !slices.Contains(names, key):
			err = suggest.Unknown("key", key[:min(len(key), 80)], names)
		case lines[key] != 0:
			err = fmt.Errorf("%s is set on line %d already", key, lines[key])
		default:
			err = setNode(command.Flag(key), origin, pair[1])
		}
		if err != nil {
			return fmt.Errorf("%s: %w", origin, err)
		}
		lines[key] = pair[0].Line
	}
	return nil
}

// readPairs returns a file's keys and values in turn.
func readPairs(path string) ([]*yaml.Node, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content := &io.LimitedReader{R: file, N: maxFileBytes + 1}
	decoder := yaml.NewDecoder(content)
	var pairs []*yaml.Node
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case content.N == 0:
			return nil, fmt.Errorf("%s is over the limit of %d bytes", path, maxFileBytes)
		case errors.Is(err, io.EOF):
			return pairs, nil
		case err != nil:
			return nil, fmt.Errorf("%s: %s", path, strings.TrimPrefix(err.Error(), "yaml: "))
		}
		if top := document.Content[0]; top.Kind == yaml.MappingNode {
			pairs = append(pairs, top.Content...)
		} else if !isNull(top) {
			return nil, fmt.Errorf("%s:%d: a setting is written as `key: value`", path, top.Line)
		}
	}
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func setNode(flag *pflag.Flag, origin string, node *yaml.Node) error {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	var values []string
	var err error
	switch {
	case isNull(node):
		return fmt.Errorf("%s has no value", flag.Name)
	case node.Kind == yaml.ScalarNode:
		values = []string{node.Value}
	case !repeats(flag):
		return fmt.Errorf("%s takes one value (quote it if it begins with [ or {)", flag.Name)
	case node.Kind == yaml.SequenceNode:
		err = node.Decode(&values)
	case !takesPairs(flag):
		return fmt.Errorf("%s takes a list, such as [a, b]", flag.Name)
	default:
		var pairs map[string]string
		err = node.Decode(&pairs)
		for name, value := range pairs {
			values = append(values, name+"="+value)
		}
		slices.Sort(values)
	}
	if err != nil {
		return fmt.Errorf("%s must hold plain values, each name once", flag.Name)
	}
	return set(flag, origin, values)
}

// takesPairs reports whether a flag's values have the form NAME=VALUE.
func takesPairs(flag *pflag.Flag) bool {
	form, _ := pflag.UnquoteUsage(flag)
	return strings.Contains(form, "=")
}
