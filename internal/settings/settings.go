// Package settings makes a daemon's flags the one definition of its settings. Each flag is also a
// key in a YAML file and a variable in the environment, and the reference is written from them.
package settings

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bobbin-cluster/bobbin/internal/exit"
	"github.com/bobbin-cluster/bobbin/internal/suggest"
)

const (
	fileFlag = "config"
	// originKey annotates a flag with the variable or line that gave its value.
	originKey = "origin"
)

// Bind gives a command --config. Before it runs, the flags that were not given take their values
// from the environment, and then from that file. Call it once the flags and RunE are there.
func Bind(command *cobra.Command) {
	command.Flags().String(fileFlag, "", "a YAML `file` whose keys are these flags' names; flags override it, and so do variables such as $"+variable(command, "log-level"))
	run := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := Load(command); err != nil {
			return exit.Usagef("%v", err)
		}
		return locate(command, run(command, args))
	}
}

// variable has the daemon's name in it, since containers get $BOBBIN_HOST and its like.
func variable(command *cobra.Command, flag string) string {
	return strings.ToUpper(strings.ReplaceAll("bobbin_"+command.Name()+"_"+flag, "-", "_"))
}

// defined returns a command's settings in the order of their definition.
func defined(command *cobra.Command) (flags []*pflag.Flag) {
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden && flag.Name != "help" && flag.Name != fileFlag && command.Root().PersistentFlags().Lookup(flag.Name) == nil {
			flags = append(flags, flag)
		}
	})
	return flags
}

// Load is the step that Bind adds.
func Load(command *cobra.Command) error {
	if err := loadEnvironment(command); err != nil {
		return err
	}
	if path := command.Flag(fileFlag).Value.String(); path != "" {
		return loadFile(command, path)
	}
	return nil
}

func loadEnvironment(command *cobra.Command) error {
	known := map[string]*pflag.Flag{}
	for _, flag := range append(defined(command), command.Flag(fileFlag)) {
		known[variable(command, flag.Name)] = flag
	}
	for _, assignment := range os.Environ() {
		name, value, _ := strings.Cut(assignment, "=")
		if !strings.HasPrefix(name, variable(command, "")) || value == "" {
			continue
		}
		flag := known[name]
		if flag == nil {
			return suggest.Unknown("variable", name, slices.Collect(maps.Keys(known)))
		}
		values := []string{value}
		if repeats(flag) {
			values = strings.Fields(value)
		}
		if err := set(flag, "$"+name, values); err != nil {
			return fmt.Errorf("$%s: %w", name, err)
		}
	}
	return nil
}

func repeats(flag *pflag.Flag) bool {
	_, isList := flag.Value.(pflag.SliceValue)
	return isList || isMap(flag)
}

func isMap(flag *pflag.Flag) bool { return flag.Value.Type() == "stringToString" }

// set leaves alone a flag that a stronger source has set.
func set(flag *pflag.Flag, origin string, values []string) error {
	if flag.Changed {
		return nil
	}
	for _, value := range values {
		if err := flag.Value.Set(value); err != nil {
			if form, known := forms[flag.Value.Type()]; known {
				err = errors.New("it must be " + form)
			}
			return fmt.Errorf("%s cannot be %.80q: %w", flag.Name, value, err)
		}
	}
	flag.Changed, flag.Annotations = true, map[string][]string{originKey: {origin}}
	return nil
}

// forms words the types whose parsers' own errors are for programmers.
var forms = map[string]string{
	"bool": "true or false", "int": "a whole number", "int64": "a whole number", "duration": "a time with a unit, such as 30s or 24h",
}

var flagName = regexp.MustCompile(`--([a-z][a-z-]*)`)

// locate adds, to an error that names flags, where they were set.
func locate(command *cobra.Command, err error) error {
	if err == nil {
		return nil
	}
	var places []string
	for _, match := range flagName.FindAllStringSubmatch(err.Error(), -1) {
		if flag := command.Flag(match[1]); flag != nil && flag.Annotations[originKey] != nil {
			places = append(places, flag.Name+" is set by "+flag.Annotations[originKey][0])
		}
	}
	if len(places) == 0 {
		return err
	}
	return fmt.Errorf("%w (%s)", err, strings.Join(slices.Compact(places), ", "))
}
