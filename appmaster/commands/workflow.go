package commands

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bobbin-cluster/bobbin/internal/suggest"
	"github.com/bobbin-cluster/bobbin/internal/units"
)

const maxWorkflowBytes = 4 * units.MiB

// ReadWorkflow returns the steps of a workflow file, or of stdin if the path is "-". A step
// has the given limits unless it sets its own. An error names the line.
func ReadWorkflow(path string, stdin io.Reader, defaults Limits) ([]Step, error) {
	from, reader := stdin, &workflowReader{defaults: defaults, stdin: stdin, stdinHolds: "the workflow"}
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, fmt.Errorf("the workflow %s: %w", path, withoutPath(err))
		}
		defer file.Close()
		from, reader.stdinHolds = file, ""
	}
	steps, err := reader.read(from)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, withoutPath(err))
	}
	return steps, nil
}

type workflowReader struct {
	defaults Limits
	stdin    io.Reader
	// stdinHolds names what has been read from it, if anything has.
	stdinHolds string
	// items and listBytes sum the lists so far, so that no more are read past a limit.
	items, listBytes int
	// lines holds, for each step, the line of each key, and under "" that of its name.
	lines []map[string]int
	// budget bounds the work that aliases can multiply.
	budget int
}

func (r *workflowReader) read(from io.Reader) ([]Step, error) {
	root, err := parseYAML(from)
	if err != nil {
		return nil, err
	}
	r.budget = maxWorkflowBytes
	var work Work
	err = r.eachEntry(root, "`steps:`", func(key, value *yaml.Node) error {
		if strings.HasPrefix(key.Value, "x-") { // a place for anchors
			return nil
		} else if key.Value != "steps" {
			return at(key.Line, suggest.Unknown("key", key.Value, []string{"steps"}))
		}
		return r.eachEntry(value, "steps by name, such as `merge: {run: ./merge.sh}`", func(name, settings *yaml.Node) error {
			step, err := r.step(name, settings)
			work.Steps = append(work.Steps, step)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	err = work.Check()
	if fault, ok := errors.AsType[*stepError](err); ok {
		lines := r.lines[fault.Step]
		if lines[fault.Key] == 0 {
			fault.Key = ""
		}
		err = at(lines[fault.Key], err)
	}
	return work.Steps, err
}

func parseYAML(from io.Reader) (*yaml.Node, error) {
	text, err := readText(from, maxWorkflowBytes)
	if err != nil {
		return nil, err
	}
	var first, second yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	if err = decoder.Decode(&first); errors.Is(err, io.EOF) {
		return nil, errors.New("it is empty, and must begin with `steps:`")
	} else if err == nil {
		err = decoder.Decode(&second)
	}
	switch {
	case errors.Is(err, io.EOF) || err == nil && second.Content[0].Tag == "!!null":
		return first.Content[0], nil
	case err == nil:
		return nil, at(second.Line, errors.New("a second document begins, and a workflow is one"))
	}
	problem := strings.TrimPrefix(err.Error(), "yaml: ")
	if before, _, found := strings.Cut(text, "\u00a0"); found {
		problem += fmt.Sprintf("; line %d has a no-break space, which YAML does not take for a space", strings.Count(before, "\n")+1)
	}
	return nil, errors.New("it is not valid YAML: " + problem)
}

func at(line int, err error) error { return fmt.Errorf("line %d: %w", line, err) }

// eachEntry visits a mapping's entries, and then those that `<<` merges in.
func (r *workflowReader) eachEntry(node *yaml.Node, want string, visit func(key, value *yaml.Node) error) error {
	seen := map[string]*yaml.Node{}
	for queue := []*yaml.Node{node}; len(queue) > 0; queue = queue[1:] {
		mapping := resolved(queue[0])
		if mapping.Kind != yaml.MappingNode {
			return at(queue[0].Line, fmt.Errorf("want %s", want))
		}
		for pair := range slices.Chunk(mapping.Content, 2) {
			key, value := pair[0], resolved(pair[1])
			if r.budget -= 1 + len(value.Content); r.budget < 0 {
				return at(key.Line, errors.New("its aliases expand too far"))
			}
			switch {
			case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
				queue = append(queue, value.Content...)
			case key.Tag == "!!merge":
				queue = append(queue, value)
			case seen[key.Value] == mapping:
				return at(key.Line, fmt.Errorf("%q is there twice", key.Value))
			case seen[key.Value] == nil:
				seen[key.Value] = mapping
				if err := visit(key, value); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func (r *workflowReader) step(name, settings *yaml.Node) (Step, error) {
	step, lines := Step{Name: name.Value, Limits: r.defaults}, map[string]int{"": name.Line}
	if r.lines = append(r.lines, lines); name.Value == "" {
		return step, at(name.Line, errors.New("a step needs a name"))
	}
	setters := map[string]func(*yaml.Node) error{
		"run":         scalar(&step.Script, func(text string) (string, error) { return text, nil }),
		"array":       scalar(&step.Array, ParseArray),
		"each":        func(node *yaml.Node) error { return r.each(&step, node) },
		"needs":       func(node *yaml.Node) (err error) { step.Needs, err = scalars(node); return err },
		"cores":       scalar(&step.Cores, units.CountFrom(1)),
		"memory":      scalar(&step.MemoryBytes, units.ParseSize),
		"resources":   func(node *yaml.Node) error { return r.resources(&step, node) },
		"retries":     scalar(&step.Retries, units.CountFrom(0)),
		"timeout":     scalar(&step.Timeout, units.DurationFrom(0)),
		"max-running": scalar(&step.MaxRunning, units.CountFrom(1)),
	}
	want := fmt.Sprintf("the settings of step %q, such as {run: ./work.sh}", name.Value)
	err := r.eachEntry(settings, want, func(key, value *yaml.Node) error {
		lines[key.Value] = key.Line
		if set := setters[key.Value]; set == nil {
			keys := strings.Join(slices.Sorted(maps.Keys(setters)), ", ")
			return at(key.Line, fmt.Errorf("step %q: unknown key %q; the keys are %s", step.Name, key.Value, keys))
		} else if err := set(value); err != nil {
			return at(key.Line, fmt.Errorf("step %q: %s: %w", step.Name, key.Value, err))
		}
		return nil
	})
	return step, err
}

// each takes the path of a list, or the items themselves.
func (r *workflowReader) each(step *Step, node *yaml.Node) (err error) {
	step.Each = true
	if node.Kind == yaml.ScalarNode {
		step.Items, err = r.readList(step.Name, node.Value)
	} else {
		step.Items, err = scalars(node)
	}
	r.listBytes += step.listBytes()
	if r.items += len(step.Items); err != nil {
		return err
	}
	return checkTotals(r.items, r.listBytes)
}

func (r *workflowReader) readList(step, path string) ([]string, error) {
	if path == "-" {
		if r.stdinHolds != "" {
			return nil, fmt.Errorf("stdin can be read once, and it holds %s; put this list in a file", r.stdinHolds)
		}
		r.stdinHolds = fmt.Sprintf("the list of step %q", step)
	}
	return ReadItemFile(path, r.stdin)
}

func (r *workflowReader) resources(step *Step, node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return errors.New("want counts by name, such as {gpu: 1}")
	}
	step.Resources = map[string]int{}
	return r.eachEntry(node, "counts by name", func(name, count *yaml.Node) (err error) {
		step.Resources[name.Value], err = units.CountFrom(1)(count.Value)
		return err
	})
}

func scalar[T any](to *T, parse func(string) (T, error)) func(*yaml.Node) error {
	return func(node *yaml.Node) (err error) {
		if node.Kind != yaml.ScalarNode {
			return errors.New("want one value; put it in quotes if it begins with [ or {")
		}
		*to, err = parse(node.Value)
		return err
	}
}

// scalars takes a list, a single value, or none.
func scalars(node *yaml.Node) (values []string, err error) {
	elements := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode || node.Tag == "!!null" {
		elements = node.Content
	}
	for _, element := range elements {
		if element = resolved(element); element.Kind != yaml.ScalarNode {
			return nil, errors.New("want a list such as [a, b]")
		}
		values = append(values, element.Value)
	}
	return values, nil
}
