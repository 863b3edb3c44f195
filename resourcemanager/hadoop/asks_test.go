package hadoop

import (
	"fmt"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/yarnpb"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func request(priority int32, place string, count int32, relax bool) *yarnpb.ResourceRequest {
	return &yarnpb.ResourceRequest{Priority: yarnpb.NewPriority(priority), Place: &place, Count: &count, RelaxLocality: &relax}
}

func update(t *testing.T, b *askBook, requests ...*yarnpb.ResourceRequest) []*api.Ask {
	t.Helper()
	asks, _, err := b.update(requests)
	if err != nil {
		t.Fatal(err)
	}
	return asks
}

func TestAskCountsOnlyDeliveredGrants(t *testing.T) {
	b := newAskBook(map[uint32]int64{0: 10}) // An earlier leader made ten under the first id.
	first := update(t, b, request(0, anywhere, 3, true))[0]
	b.take(&api.Grant{AskId: first.Id, Size: first.Size})
	// A second grant is on its way. The master knows of one, and wants one more than before.
	second := update(t, b, request(0, anywhere, 3, true))[0]
	cancelled := update(t, b, request(0, anywhere, 0, true))[0]
	if got := []int64{first.Total, second.Total, cancelled.Total}; !slices.Equal(got, []int64{13, 14, 0}) {
		t.Errorf("the totals were %v", got)
	}
	if b.take(&api.Grant{AskId: first.Id, Size: api.NewResources(9, 9)}) != nil {
		t.Error("a grant of another size was taken for this ask's")
	}
}

func TestLocality(t *testing.T) {
	b := newAskBook(nil)
	got := update(t, b,
		request(7, "a", 1, true), request(7, "b", 2, true), request(7, "/r", 2, true), request(7, anywhere, 2, true),
		request(2, "c", 1, true), request(2, "/r", 1, false), request(2, anywhere, 1, false))
	size := containerSize(nil)
	want := []*api.Ask{
		{Id: 2 * bandSize, Total: 1, Size: size, Nodes: []string{"c"}, StrictLocality: true},
		{Id: 7 * bandSize, Total: 2, Size: size, Nodes: []string{"b", "a"}, Racks: []string{"/r"}},
	}
	if !slices.EqualFunc(got, want, func(a, b *api.Ask) bool { return proto.Equal(a, b) }) {
		t.Errorf("got %v", got)
	}
	if got := update(t, b, request(7, "b", 0, true))[0]; !slices.Equal(got.Nodes, []string{"a"}) || got.Total != 2 {
		t.Errorf("after a host was withdrawn, got %v", got)
	}
}

// Some masters give each container a request id of its own.
func TestIdsAreReusedButNeverWhileOpen(t *testing.T) {
	b := newAskBook(nil)
	numbered := func(id int64) *yarnpb.ResourceRequest {
		r := request(1, anywhere, 1, true)
		r.RequestId = &id
		return r
	}
	standing := update(t, b, numbered(-1))[0]
	for id := range int64(3 * bandSize) {
		ask := update(t, b, numbered(id))[0]
		if ask.Id == standing.Id || ask.Total != b.granted[ask.Id]+1 || b.take(&api.Grant{AskId: ask.Id, Size: ask.Size}).requestID != id {
			t.Fatalf("request %d became %v", id, ask)
		}
	}
	var flood []*yarnpb.ResourceRequest
	for id := range int64(bandSize) {
		flood = append(flood, numbered(1e6+id))
	}
	if asks, _, err := b.update(flood); err == nil || len(asks) != bandSize-1 || len(b.byKey) != bandSize {
		t.Errorf("%d asks of %d were taken: %v", len(asks), len(b.byKey), err)
	}
}

func TestPlacesAreBounded(t *testing.T) {
	requests := []*yarnpb.ResourceRequest{request(0, anywhere, 1, true)}
	for i := range maxPlaces + 1 {
		requests = append(requests, request(0, fmt.Sprint("host", i), 1, true))
	}
	if asks, _, err := newAskBook(nil).update(requests); err == nil || proto.Size(asks[0]) > 64<<10 {
		t.Errorf("the ask takes %d bytes: %v", proto.Size(asks[0]), err)
	}
}
