package rmapp

import (
	"net"
	"slices"
	"strings"
	"testing"
)

func FuzzMasterURL(f *testing.F) {
	for _, url := range []string{"yarn://a:1, b:2/", "standalone://[::1]:7710", "yarn://", "yarn://a:65536", "yarn://:1,,"} {
		f.Add(url)
	}
	f.Fuzz(func(t *testing.T, url string) {
		addresses, err := ParseAddresses(url)
		if err != nil {
			return
		}
		if again, err := ParseAddresses("yarn://" + strings.Join(addresses, ",")); err != nil || !slices.Equal(again, addresses) {
			t.Errorf("%q came back as %q, %v", addresses, again, err)
		}
		for _, address := range addresses {
			if host, port, err := net.SplitHostPort(address); err != nil || host == "" || port == "" {
				t.Errorf("%q cannot be dialled", address)
			}
		}
	})
}
