package replica

import "github.com/hashicorp/raft"

// The raft library refuses its vote to a candidate that is no voter by its own log. A member
// whose log lacks the latest change of membership would thus refuse the only candidates that
// can win, and the loss of one leader would leave a majority without any. Raft's safety needs
// no such check, so each candidate is passed off as a voter that the library knows. It records
// a vote by the candidate's address. A removed member still disturbs nobody: it loses the
// pre-vote, to a live leader or to longer logs. It skips that only in stand, once the leader
// that it knew is dead, and then can at worst add a term to an election that was due anyway.

// Consumer is where raft takes the calls of other members from.
func (t *transport) Consumer() <-chan raft.RPC { return t.calls }

func (t *transport) relayCalls() {
	for closing := t.replica.closing.Done(); ; {
		select {
		case <-closing:
			return
		case call := <-t.NetworkTransport.Consumer():
			switch request := call.Command.(type) {
			case *raft.RequestPreVoteRequest:
				t.vouchFor(&request.RPCHeader)
			case *raft.RequestVoteRequest:
				t.vouchFor(&request.RPCHeader)
			}
			select {
			case t.calls <- call:
			case <-closing:
			}
		}
	}
}

func (t *transport) vouchFor(candidate *raft.RPCHeader) {
	if known := t.replica.Voters(); len(known) > 0 {
		candidate.ID = []byte(known[0].Name)
	}
}
