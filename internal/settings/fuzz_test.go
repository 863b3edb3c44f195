package settings

import (
	"strings"
	"testing"
)

func FuzzAFileStartsTheDaemonOrIsRefusedByName(f *testing.F) {
	f.Add("\ufeffhost: ::1\r\nkill-grace: 2m\r\n---\ndisk: ['/a,b', /c]\nresource: {gpu: 2}")
	f.Add("disk: &a [*a]")
	f.Add("resource: {<<: {a: 1}, a: 2}\n? [x]\n: !!binary y")
	f.Fuzz(func(t *testing.T, file string) {
		output := start(t, file)
		if refused := strings.Contains(output[:min(len(output), 12)], " bobbin: ") && !strings.Contains(file, "bobbin"); refused && (!strings.Contains(output, "d.yaml") || strings.Contains(output, "\n")) {
			t.Errorf("want one line that names the file, got %q", output)
		}
	})
}
