package replica_test

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/replica"
)

// tally counts the bytes of its commands.
type tally int

func (t *tally) Apply(_ uint64, command []byte) tally {
	*t += tally(len(command))
	return *t
}

func (t *tally) Snapshot() func(io.Writer) error {
	captured := *t
	return func(w io.Writer) error {
		_, err := fmt.Fprint(w, captured)
		return err
	}
}

func (t *tally) Restore(r io.Reader) error {
	_, err := fmt.Fscan(r, t)
	return err
}

// A group of one. With more members, each also serves gRPC with r.Credentials().
func Example() {
	dir, _ := os.MkdirTemp("", "replica")
	defer os.RemoveAll(dir)
	authority, _ := auth.NewAuthority()
	identity, _ := authority.NewIdentity(auth.Principal{Role: auth.RoleManager, Name: "first"}, "")

	r := replica.New(replica.Config{Dir: dir, Identity: identity, Address: "localhost:7710", Log: slog.New(slog.DiscardHandler)})
	log := replica.Attach(r, "tally", new(tally))
	terms := make(chan *replica.Term, 1)
	err := errors.Join(r.Found(), r.Open(), r.Start(func(term *replica.Term) {
		terms <- term
		<-term.Context().Done()
	}))
	if err != nil {
		panic(err)
	}
	defer r.Close()

	term := <-terms
	log.Propose(term, []byte("one"))
	fmt.Println(log.Propose(term, []byte("three")).Wait(term.Context()))
	// Output: 8 <nil>
}
