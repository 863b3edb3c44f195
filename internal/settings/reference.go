package settings

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Table is the reference of a daemon's settings, in Markdown.
func Table(command *cobra.Command) string {
	var table strings.Builder
	table.WriteString("| Key | Default | Meaning |\n|---|---|---|\n")
	for _, flag := range defined(command) {
		meaning, shown := explain(flag)
		if shown == "" {
			shown = "`" + defaultOf(flag) + "`"
		}
		fmt.Fprintf(&table, "| `%s` | %s | %s |\n", flag.Name, shown, strings.NewReplacer("|", `\|`, "*", `\*`).Replace(meaning))
	}
	return table.String()
}

// Sample is a daemon's file with every setting explained, and commented out at its default.
func Sample(command *cobra.Command) string {
	var sample strings.Builder
	fmt.Fprintf(&sample, "# Settings of `%s`. Restart it after a change.\n", command.CommandPath())
	fmt.Fprintf(&sample, "# Flags override this file, and so do variables such as %s.\n", variable(command, "log-level"))
	for _, flag := range defined(command) {
		meaning, worded := explain(flag)
		if worded != "" {
			meaning += " Default: " + worded + "."
		}
		fmt.Fprintf(&sample, "\n# %s\n#%s: %s\n", meaning, flag.Name, defaultOf(flag))
	}
	return sample.String()
}

// explain splits a flag's usage into a sentence, and the default if the usage words one.
func explain(flag *pflag.Flag) (meaning, wordedDefault string) {
	_, usage := pflag.UnquoteUsage(flag)
	usage, wordedDefault, _ = strings.Cut(usage, " (default ")
	return strings.ToUpper(usage[:1]) + usage[1:] + ".", strings.TrimSuffix(wordedDefault, ")")
}

// defaultOf is in YAML.
func defaultOf(flag *pflag.Flag) string {
	switch value := flag.DefValue; flag.Value.Type() {
	case "string":
		return strconv.Quote(value)
	case "stringToString":
		return "{}"
	case "duration":
		return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(value)
	default:
		return strings.ToLower(value)
	}
}
