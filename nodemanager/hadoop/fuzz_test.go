package hadoop

import (
	"strings"
	"testing"
)

func FuzzAScriptExportsEachVariableHoweverTheyReferToOneAnother(f *testing.F) {
	f.Add("$B:${A}", "{{A}}", "java -Dlog=<LOG_DIR>/gc.log 1> <LOG_DIR>/stdout 2> <LOG_DIR>/stderr")
	f.Fuzz(func(t *testing.T, a, b, command string) {
		text := string(script(map[string]string{"A": a, "B": b}, command))
		for _, line := range []string{`export A="` + a + "\"\n", `export B="` + b + "\"\n", "\nexec bash -c "} {
			if !strings.Contains(text, line) {
				t.Errorf("%q is missing from:\n%s", line, text)
			}
		}
	})
}
