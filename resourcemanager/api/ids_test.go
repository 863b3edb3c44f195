package api_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func ExampleParseContainerID() {
	id, _ := api.ParseContainerID("container_e03_1798866343000_0007_01_000002")
	fmt.Println(id)
	fmt.Println(id.Attempt)
	fmt.Println(id.Attempt.Application)
	// Output:
	// container_e03_1798866343000_0007_01_000002
	// appattempt_1798866343000_0007_000001
	// application_1798866343000_0007
}

func TestMalformedApplicationIDsAreRefused(t *testing.T) {
	for _, text := range []string{
		"", "application_", "application_1", "application_1_", "application_1_2_", "application_1_2_3", "application_-1_2",
		"application_1_+2", "application_1_4294967296", "application_9223372036854775808_1", "appattempt_1_2", "1_2", " application_1_2",
	} {
		if id, err := api.ParseApplicationID(text); err == nil {
			t.Errorf("%q was read as %v", text, id)
		}
	}
}

func FuzzIDsSurviveTheirText(f *testing.F) {
	f.Add("application_1798866343000_12345")
	f.Add("appattempt_1_0002_000003")
	f.Add("container_e100_9223372036854775807_4294967295_123_1234567")
	f.Fuzz(func(t *testing.T, text string) {
		roundTrip(t, text, api.ParseApplicationID)
		roundTrip(t, text, api.ParseAttemptID)
		roundTrip(t, text, api.ParseContainerID)
	})
}

func roundTrip[ID interface {
	comparable
	fmt.Stringer
}](t *testing.T, text string, parse func(string) (ID, error)) {
	if id, err := parse(text); err == nil {
		if again, err := parse(id.String()); err != nil || again != id {
			t.Fatalf("%q became %v and then %v (%v)", text, id, again, err)
		}
	}
}

func TestTokenIsGoodForOneIncarnationOfOneNode(t *testing.T) {
	secret := []byte("secret")
	key := api.NewTokenKey(secret, "a", 1)
	claims := &api.TokenClaims{ContainerId: "c", User: "alice", Size: api.NewResources(1, 2)}
	token := key.Sign(claims)
	if got, err := key.Verify(token); err != nil || !proto.Equal(got, claims) {
		t.Fatal(got, err)
	}
	for name, other := range map[string]api.TokenKey{
		"node": api.NewTokenKey(secret, "b", 1), "incarnation": api.NewTokenKey(secret, "a", 2), "cluster": api.NewTokenKey([]byte("other"), "a", 1),
	} {
		if _, err := other.Verify(token); !errors.Is(err, api.ErrBadToken) {
			t.Errorf("another %s took the token: %v", name, err)
		}
	}
	for _, damaged := range []string{"", token[:20], token[4:], "AAAA" + token[4:], token + "!"} {
		if _, err := key.Verify(damaged); !errors.Is(err, api.ErrBadToken) {
			t.Errorf("%q was taken: %v", damaged, err)
		}
	}
	if _, err := api.TokenKey(nil).Verify(api.TokenKey(nil).Sign(claims)); err == nil {
		t.Error("a node that has no key yet took a token")
	}
}

func TestClipDiagnosticsKeepsBothEndsAsValidText(t *testing.T) {
	got := api.ClipDiagnostics("first\xff" + strings.Repeat("é", api.MaxDiagnosticBytes) + "last")
	if len(got) > api.MaxDiagnosticBytes || !utf8.ValidString(got) || !strings.HasPrefix(got, "first") || !strings.HasSuffix(got, "last") {
		t.Fatalf("got %d bytes: %.40q", len(got), got)
	}
}
