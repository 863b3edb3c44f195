package account

import (
	"strconv"
	"strings"
	"testing"
)

func TestWhoRunsAsWhom(t *testing.T) {
	root, ann := Account{Name: "root"}, Account{Name: "ann", UID: 1500}
	for _, c := range []struct {
		policy     Policy
		user, want string // a uid, or words of the refusal
	}{
		{Policy{Self: root}, "root", "system account"},
		{Policy{Self: root}, "0:0", "no OS account"},
		{Policy{Self: root}, "stranger", "no OS account"},
		{Policy{Self: root, Mapped: map[string]string{"admin": "root"}}, "admin", "0"},
		{Policy{Self: root, Mapped: map[string]string{"bob": "1600:100"}}, "bob", "1600"},
		{Policy{Self: root, Mapped: map[string]string{"bob": "-1:0"}}, "bob", "not a user or group id"},
		{Policy{Self: root, Trusted: []string{anyone}}, "root", "65534"},
		{Policy{Self: ann}, "ann", "1500"},
		{Policy{Self: ann}, "bob", "not trusted"},
		{Policy{Self: ann, Trusted: []string{"bob"}}, "bob", "1500"},
		{Policy{Self: ann, Mapped: map[string]string{"admin": "ann"}}, "admin", "1500"},
		{Policy{Self: ann, Mapped: map[string]string{"admin": "root"}, Trusted: []string{anyone}}, "admin", "needs a node manager that is root"},
	} {
		account, err := c.policy.Resolve(c.user)
		if err == nil && strconv.Itoa(account.UID) != c.want || err != nil && (len(c.want) < 6 || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%+v gives %s %+v, %v; want %s", c.policy, c.user, account, err, c.want)
		}
	}
}
