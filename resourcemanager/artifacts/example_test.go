package artifacts_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"

	"github.com/bobbin-cluster/bobbin/resourcemanager/artifacts"
)

func ExampleStore() {
	dir, _ := os.MkdirTemp("", "artifacts")
	defer os.RemoveAll(dir)
	store, _ := artifacts.OpenStore(dir)

	hash := fmt.Sprintf("%x", sha256.Sum256([]byte("program")))
	for _, content := range []string{"something else", "program"} {
		err := store.Put(hash, func(w io.Writer) error {
			_, err := io.WriteString(w, content)
			return err
		})
		fmt.Println(store.Has(hash), err)
	}
	// Output:
	// false the content does not match its hash
	// true <nil>
}
