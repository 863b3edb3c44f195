package jsonl_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/bobbin-cluster/bobbin/internal/formats/formattest"
	"github.com/bobbin-cluster/bobbin/internal/formats/jsonl"
	"github.com/bobbin-cluster/bobbin/internal/formats/text"
)

type event struct {
	ID     int64
	Name   string `json:"name"`
	Score  *float64
	Tags   []string
	Counts map[string]uint8
	At     time.Time
}

func parse[T any](t *testing.T, dir, content string, splitSize int64) ([]T, error) {
	return formattest.Read(t, formattest.Write(t, dir, "in.jsonl", content), splitSize, text.Options{}, jsonl.Read[T])
}

func TestRecordsComeBackAtEverySplitSize(t *testing.T) {
	var want []event
	for i := range 20 {
		e := event{ID: 1<<62 + int64(i), Name: "<é>\n\"\ufffd\\ufffd", At: time.Unix(1e9, 5).UTC()}
		if i%3 == 0 {
			e.Score, e.Tags, e.Counts = new(float64(i)/7), []string{fmt.Sprint(i)}, map[string]uint8{fmt.Sprint(i): 1}
		}
		want = append(want, e)
	}
	content, err := jsonl.Append(nil, want)
	if err != nil {
		t.Fatal(err)
	}
	untidy := "\ufeff" + strings.TrimSpace(strings.ReplaceAll(string(content), "}\n", "} \r\n\r\n"))
	for size := int64(1); size < int64(len(content)); size += 1 + size/4 {
		if got, err := parse[event](t, t.TempDir(), untidy, size); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("split size %d: got %v, %v", size, got, err)
		}
	}
}

func TestMalformedLinesNameFilePlaceAndCause(t *testing.T) {
	for line, want := range map[string]string{
		`{"ID": "one"}`:        "cannot unmarshal string",
		`{"ID": 1.5}`:          "cannot unmarshal number 1.5",
		`{"ID": 1`:             "unexpected end",
		`{"ID": 1} {"ID": 2}`:  "after top-level value",
		"null":                 "null is no",
		`[{"ID": 1}]`:          "jq -c",
		"{\"name\": \"\xe9\"}": "not UTF-8",
		`{"other": ` + strings.Repeat("[", 5_000_000): "exceeded max depth",
	} {
		_, err := parse[event](t, t.TempDir(), "{}\n\n"+line+"\n{}\n", formattest.Whole)
		formattest.WantError(t, err, "in.jsonl, line 3: ", want)
	}
}

func TestWhatJSONWouldLoseIsRefused(t *testing.T) {
	_, err := jsonl.Append(nil, []event{{Name: "Andr\xe9"}})
	formattest.WantError(t, err, "not UTF-8")
	formattest.WantError(t, jsonl.Check[struct{ Items []struct{ secret int } }](), "Items.secret is unexported")
	formattest.WantError(t, jsonl.Check[struct{ Done chan int }](), "Done has type chan int")
}

func FuzzReadAgreesWithTheStandardLibrary(f *testing.F) {
	f.Add(`{"id":-12,"NAME":"a\u00e9\ud83d\ude00","Score":1e3,"Tags":["x",null],"Counts":{"k":255},"x":[{}]}`)
	f.Add(`{"ID":9223372036854775808}`)
	f.Add(`{"ID":20496382304121724017}`)
	f.Add(`{"At":"2024-01-31T09:30:00Z"}`)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, line string) {
		if !strings.HasPrefix(line, "{") || strings.ContainsAny(line, "\r\n") || !utf8.ValidString(line) {
			return
		}
		var want event
		wantErr := json.Unmarshal([]byte(line), &want)
		got, err := parse[event](t, dir, line, formattest.Whole)
		if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got, []event{want}) {
			t.Fatalf("got %+v, %v; want %+v, %v", got, err, want, wantErr)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	line := `{"ID":1234567,"name":"customer 123456","region":"north-east","note":"none at all"}` + "\n"
	formattest.Benchmark(b, strings.Repeat(line, 500_000), jsonl.Read[event])
}
