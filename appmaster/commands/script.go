package commands

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// placeholder stands for the index or the item, anywhere in an argument.
const placeholder = "{}"

// interpreter is a program that takes code as an argument.
type interpreter struct {
	// codeOptions are the letters of the options that announce the code.
	codeOptions string
	// valued are the options whose value is the next argument.
	valued []string
	// instead is how such code reads the item.
	instead string
}

var (
	shell        = interpreter{"c", []string{"-o", "+o", "-O", "+O", "--rcfile", "--init-file"}, `"$BOBBIN_ITEM"`}
	interpreters = map[string]interpreter{
		"sh": shell, "ash": shell, "bash": shell, "dash": shell, "ksh": shell, "mksh": shell, "zsh": shell,
		"csh": shell, "tcsh": shell, "fish": shell,
		"python": {"c", []string{"-W", "-X"}, `os.environ["BOBBIN_ITEM"]`},
		"perl":   {"eE", nil, `$ENV{BOBBIN_ITEM}`},
		"ruby":   {"e", []string{"-r", "-I"}, `ENV["BOBBIN_ITEM"]`},
		"node":   {"ep", []string{"-r"}, `process.env.BOBBIN_ITEM`},
	}
)

// checkScripts refuses a command that would paste items into code. It looks at every
// argument, since the interpreter may follow env, nice or the like.
func checkScripts(argv []string) error {
	for i, arg := range argv {
		name := filepath.Base(arg)
		if in, known := interpreters[strings.TrimRight(name, "0123456789.")]; known && strings.Contains(in.code(argv[i+1:]), placeholder) {
			return fmt.Errorf("%s inside the script of %s would run each item as code: write %s there instead", placeholder, name, in.instead)
		}
	}
	return nil
}

// code returns the argument that the interpreter would run, if there is one.
func (in interpreter) code(args []string) string {
	announced := false
	for i := 0; i < len(args); i++ {
		arg := args[i]
		short := len(arg) > 1 && strings.ContainsRune("-+", rune(arg[0])) && arg[1] != '-'
		switch {
		case slices.Contains(in.valued, arg):
			i++
		case short:
			if announced = announced || strings.ContainsAny(arg, in.codeOptions); announced && strings.Contains(arg, placeholder) {
				return arg
			}
			if slices.Contains(in.valued, "-"+arg[len(arg)-1:]) { // as in -euo pipefail
				i++
			}
		case strings.HasPrefix(arg, "--"):
		case announced:
			return arg
		default:
			return ""
		}
	}
	return ""
}
