package localize_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"

	"github.com/bobbin-cluster/bobbin/nodemanager/internal/account"
	"github.com/bobbin-cluster/bobbin/nodemanager/localize"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func ExampleCache_Link() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	content := []byte("to be or not")
	cache, _ := localize.Open(localize.Config{
		Dir: dir + "/cache", LimitBytes: 1 << 20,
		Download: func(_ context.Context, _, _ string, to io.Writer) error {
			_, err := to.Write(content)
			return err
		},
	})
	files := []*api.LocalFile{{Name: "words", Sha256: fmt.Sprintf("%x", sha256.Sum256(content))}}
	for _, container := range []string{"/first", "/second"} {
		held, _ := cache.Link(context.Background(), localize.Requester{User: "ann", Account: account.Current()}, files, dir+container)
		words, _ := os.ReadFile(dir + container + "/words")
		fmt.Printf("%s, after %d fetch\n", words, cache.Stats().Fetches)
		cache.Release(held)
	}
	// Output:
	// to be or not, after 1 fetch
	// to be or not, after 1 fetch
}
