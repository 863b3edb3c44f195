package state

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

// maxAccounts counts the revoked too.
const maxAccounts = 100_000

// Account returns a user's account, or nil if there is none or it is revoked.
func (a *Admin) Account(name string) *statepb.Account {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return a.activeAccount(name)
}

// Accounts returns every account, the revoked too, by name.
func (a *Admin) Accounts() []*statepb.Account {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return valuesByName(a.accounts)
}

func (a *Admin) activeAccount(name string) *statepb.Account {
	if account := a.accounts[name]; account.GetUser().GetRevoked() == nil {
		return account
	}
	return nil
}

func (a *Admin) putAccount(put *statepb.PutAccount, now *timestamppb.Timestamp) error {
	account, user := put.GetAccount(), put.GetAccount().GetUser()
	old := a.accounts[user.GetName()]
	switch {
	case old != nil && old.GetSerial() == account.GetSerial():
		return nil // A repeat, which must not undo a revocation that came between.
	case old == nil && len(a.accounts) >= maxAccounts:
		return status.Errorf(codes.ResourceExhausted, "the cluster has its limit of %d users", maxAccounts)
	case a.activeAccount(user.GetName()) != nil && !put.GetReplace():
		return status.Errorf(codes.AlreadyExists, "the user %s exists; --replace issues a new credential in place of the old", user.GetName())
	case !user.GetAdmin() && a.isLastAdmin(user.GetName()):
		return errLastAdmin(user.GetName())
	}
	user.Added = now
	a.accounts[user.GetName()] = account
	return nil
}

func (a *Admin) revokeAccount(name string, now *timestamppb.Timestamp) error {
	switch {
	case a.accounts[name] == nil:
		return status.Errorf(codes.NotFound, "there is no user named %.80q", name)
	case a.isLastAdmin(name):
		return errLastAdmin(name)
	case a.activeAccount(name) != nil:
		account := proto.CloneOf(a.accounts[name])
		account.User.Revoked = now
		a.accounts[name] = account
	}
	return nil
}

func (a *Admin) isLastAdmin(name string) bool {
	if !a.activeAccount(name).GetUser().GetAdmin() {
		return false
	}
	for other := range a.accounts {
		if other != name && a.activeAccount(other).GetUser().GetAdmin() {
			return false
		}
	}
	return true
}

func errLastAdmin(name string) error {
	return status.Errorf(codes.FailedPrecondition, "%s is the only admin: add another first", name)
}
