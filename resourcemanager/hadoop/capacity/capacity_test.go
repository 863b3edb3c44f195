package capacity_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bobbin-cluster/bobbin/resourcemanager/hadoop/capacity"
)

func convert(text string) string {
	queues, notes, err := capacity.Convert(strings.NewReader(text))
	if err != nil {
		return err.Error()
	}
	return string(queues) + "---\n" + strings.Join(notes, "\n") + "\n"
}

func read(t *testing.T, name string) string {
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestConvertHoweverSaved(t *testing.T) {
	clean, want := read(t, "capacity-scheduler.xml"), read(t, "converted.txt")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.Replace(clean, "UTF-8", "UTF-16", 1))
	for name, text := range map[string]string{
		"clean": clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "byte-order mark": "\uFEFF" + clean, "UTF-16": wide,
		"Latin-1":      strings.NewReplacer("UTF-8", "ISO-8859-1", "<configuration>", "<configuration><!-- caf\xe9 -->").Replace(clean),
		"spaced names": strings.NewReplacer("<name>", "<name>\n  ", "</name>", " </name>").Replace(clean),
		"wrapped":      strings.NewReplacer("<value>50<", "<value>\n    50\n  <", "<value>carol<", "<value>\n    carol\n  <").Replace(clean),
	} {
		if got := convert(text); got != want {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	clean := read(t, "capacity-scheduler.xml")
	for want, text := range map[string]string{
		"no <configuration>":          "",
		"XML syntax error on line":    clean[:len(clean)/2],
		"is it a capacity-scheduler":  "<configuration/>",
		"but have <allocations>":      "<allocations/>",
		"includes other files":        `<configuration xmlns:xi="http://www.w3.org/2001/XInclude"><xi:include href="a"/></configuration>`,
		`root.etl.capacity" is "50,5`: strings.Replace(clean, ">50<", ">50,5<", 1),
		"add up to 90%":               strings.Replace(clean, ">50<", ">40<", 1),
		"must be a number":            strings.Replace(clean, ">7200<", ">${lifetime}<", 1),
	} {
		if got := convert(text); !strings.Contains(got, want) {
			t.Errorf("want %q, got %s", want, got)
		}
	}
}

func ExampleConvert() {
	queues, _, _ := capacity.Convert(strings.NewReader(`<configuration>
		<property><name>yarn.scheduler.capacity.root.queues</name><value>etl</value></property>
		<property><name>yarn.scheduler.capacity.root.etl.capacity</name><value>100</value></property>
	</configuration>`))
	fmt.Print(string(queues))
	// Output:
	// queues:
	//   etl:
	//     guarantee: 100%
}
