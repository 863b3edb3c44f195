package scheduler

import (
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf16"
)

const cleanFile = `admin: [ann, bob]
queues:
  etl:
    guarantee: 60%
    order: fair
    submit: ["@data", eve]
  adhoc:
    guarantee: 40%
    preemptible: false
`

func TestAFileIsReadAsPeopleSaveIt(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(cleanFile)) {
		wide = binary.LittleEndian.AppendUint16(wide, unit)
	}
	clean := must(ParseConfig([]byte(cleanFile)))
	for name, text := range map[string]string{
		"CRLF":            strings.ReplaceAll(cleanFile, "\n", "\r\n"),
		"byte-order mark": "\ufeff" + cleanFile,
		"UTF-16":          string(wide),
		"empty lines":     "\n# Our queues\n" + strings.ReplaceAll(cleanFile, "\n", "  \n\n"),
		"markers":         "---\nversion: 1\n" + cleanFile + "---\n",
		"letter case":     strings.NewReplacer("guarantee", "Guarantee", "fair", "FAIR", "false", "No").Replace(cleanFile),
		"loose values":    strings.NewReplacer("60%", "60.0 %", "[ann, bob]", "ann, bob").Replace(cleanFile),
	} {
		config, err := ParseConfig([]byte(text))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if changes := clean.Diff(config); len(changes) > 0 {
			t.Errorf("%s: differs by %q", name, changes)
		}
	}
}

func TestABadFileIsRefusedWithItsLine(t *testing.T) {
	var many strings.Builder
	for i := range maxQueues + 1 {
		fmt.Fprintf(&many, "  q%d:\n", i)
	}
	for text, want := range map[string]string{
		"queues:\n  a:\n    guaranteed: 100%":                        `line 3: in queue a, unknown key "guaranteed"; the nearest is "guarantee"`,
		"queues:\n  a: {guarantee: 1}":                               `line 2: guarantee is "1"; it must be a percentage`,
		"queues:\n  a: {guarantee: NaN%}":                            `line 2: guarantee is "NaN%"`,
		"queues:\n  a: {maximum: 0%}":                                `line 2: maximum is "0%"`,
		"queues:\n  a: {weight: -1}":                                 `line 2: weight is "-1"`,
		"queues:\n  a: {order: [fifo]}":                              "line 2: order must be a single value",
		"queues:\n  a:\n  A:":                                        `line 3: "A" is in queues twice; the first is on line 2`,
		"queues:\n  a.b:":                                            `line 2: "a.b" cannot name a queue`,
		"queues:\n  root:":                                           `line 2: "root" cannot name a queue`,
		"queues:\n- name: a":                                         "line 2: queues must be a mapping",
		"queues:\n  a: &x {}\n  b: *x":                               "line 3: aliases are not supported",
		"queues:\n\ta:":                                              "line 2: ",
		"queues:\n" + many.String():                                  "line 1002: more than 1000 queues",
		"lifetime: 10":                                               `line 1: lifetime is "10"; it must be a duration`,
		"submit:":                                                    "line 1: submit must be a list of names",
		"rules:\n- queue: etl":                                       `line 2: unknown queue "etl"`,
		"rules:\n- queue: {user}":                                    "line 2: a rule needs the name of a queue",
		"largest-container: {cores: 2}":                              "line 1: largest-container needs both",
		"colour: red\nversion: 2":                                    `line 2: the file has version "2", but this Bobbin reads version 1`,
		"order: fair\n---\norder: fifo":                              "line 2: a second document",
		"<configuration></configuration>":                            "line 1: the queue file must be a mapping",
		strings.Repeat("#", MaxConfigBytes+1):                        "larger than the limit of 256 KiB",
		strings.Repeat("{queues: {a: ", 9) + strings.Repeat("}}", 9): "line 1: queues are nested more than 8 deep",
	} {
		if _, err := ParseConfig([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gave %v, want %s", text, err, want)
		}
	}
}

func TestAdminsOfAQueueAdministerThoseBelow(t *testing.T) {
	config := must(ParseConfig([]byte("queues: {a: {admin: ['@ops'], queues: {x: {admin: xavier}}}, b: }")))
	groups := map[string][]string{"olga": {"ops"}}
	for call, want := range map[[2]string]bool{
		{"olga", "a.x"}: true, {"xavier", "a.x"}: true, {"xavier", "a"}: false, {"olga", "b"}: false, {"olga", "gone"}: false,
	} {
		if got := config.CanAdminister(call[0], groups[call[0]], call[1]); got != want {
			t.Errorf("CanAdminister%q = %v", call, got)
		}
	}
}

func FuzzParseConfig(f *testing.F) {
	f.Add([]byte(cleanFile))
	f.Add([]byte("rules: [{users: '*', queue: 'u.{user}'}]\nqueues: {u: {queues: {a: {largest-container: {cores: 1, memory: 1g}}}}}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		config, err := ParseConfig(text)
		if err != nil {
			return
		}
		for _, q := range New(config).Queues() {
			if sound := q.GuaranteeShare >= 0 && q.GuaranteeShare <= q.MaximumShare && q.MaximumShare <= 1; !sound {
				t.Errorf("queue %s has a guarantee of %v and a maximum of %v", q.Name, q.GuaranteeShare, q.MaximumShare)
			}
		}
	})
}

func TestTheManualMatches(t *testing.T) {
	manual := string(must(os.ReadFile("../../docs/queues.md")))
	_, example, _ := strings.Cut(manual, "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	if config, err := ParseConfig([]byte(example)); err != nil || config.byName["etl.nightly"] == nil {
		t.Errorf("the example does not parse: %v", err)
	}
	for _, s := range settings {
		if !strings.Contains(manual, "`"+s.key+"`") {
			t.Errorf("%s is not in the manual", s.key)
		}
	}
}
