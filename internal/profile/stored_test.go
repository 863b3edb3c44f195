package profile

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/fixture"
)

var sample = Profile{Addresses: []string{"a:7710", "[::1]:7710"}, Authority: "first line\nsecond line\n", Token: "secret"}

func TestTheFirstFormOfAProfileOpensWhole(t *testing.T) {
	dir := fixture.Open(t, "profile-v1", func(dir string) {
		if err := sample.Save(dir + "/profile.yaml"); err != nil {
			t.Fatal(err)
		}
	})
	if p, err := Load(dir + "/profile.yaml"); err != nil || !reflect.DeepEqual(p, sample) {
		t.Error(p, err)
	}
}

// Clients rewrite a profile when they learn of new managers.
func FuzzAProfileSurvivesBeingWrittenAgain(f *testing.F) {
	f.Add([]byte("\ufeffaddresses: [a:1, b:2]\r\nca: |\r\n  x\r\n  y\r\ntoken: z\r\n"))
	f.Add([]byte("addresses: &a [*a]\nCA: 1"))
	path := filepath.Join(f.TempDir(), "profile.yaml")
	load := func(t *testing.T, text []byte) (Profile, error) {
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
		return Load(path)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		p, err := load(t, text)
		if err != nil {
			if !strings.Contains(err.Error(), path) {
				t.Errorf("%q does not name the file", err)
			}
			return
		}
		var written bytes.Buffer
		if err := p.Write(&written); err != nil {
			t.Fatal(err)
		}
		// White space around a certificate or a token means nothing, and YAML does not keep all of it.
		words := func(p Profile) []string {
			return strings.Fields(strings.Join(append(p.Addresses, p.Authority, p.Token), " "))
		}
		if again, err := load(t, written.Bytes()); len(words(p)) > 0 && (err != nil || !reflect.DeepEqual(words(again), words(p))) {
			t.Errorf("%q came back as %q, %v", p, again, err)
		}
	})
}
