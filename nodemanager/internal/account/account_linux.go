// Package account decides which OS account runs a user's containers.
package account

import (
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// firstPersonalUID is where distributions start to number people, as opposed to services.
const firstPersonalUID = 1000

// Anyone, among the trusted users, stands for all of them.
const Anyone = "*"

// Account is an OS account.
type Account struct {
	Name, Home string
	UID, GID   int
	Groups     []uint32
}

// Credential is what a child process needs to become the account: nil if we are it already.
func (a Account) Credential() *syscall.Credential {
	if a.UID == os.Geteuid() {
		return nil
	}
	return &syscall.Credential{Uid: uint32(a.UID), Gid: uint32(a.GID), Groups: a.Groups}
}

// Give makes the account the owner of a file.
func (a Account) Give(path string) error {
	if a.UID == os.Geteuid() {
		return nil
	}
	return os.Lchown(path, a.UID, a.GID)
}

// Policy maps Bobbin's users to accounts.
type Policy struct {
	Self    Account           // the node manager's own
	Mapped  map[string]string // user to account name, or to UID:GID
	Trusted []string          // users whose work a node manager that is not root runs as itself
}

// Current returns the account of this process, which need not be in the password file.
func Current() Account {
	uid := strconv.Itoa(os.Geteuid())
	self := Account{Name: uid, Home: "/", UID: os.Geteuid(), GID: os.Getegid()}
	if u, err := user.LookupId(uid); err == nil {
		self.Name, self.Home = u.Username, u.HomeDir
	}
	return self
}

// Validate refuses a policy that cannot work, or that would not do what it says.
func (p Policy) Validate() error {
	if p.Self.UID == 0 && len(p.Trusted) > 0 {
		return fmt.Errorf("--trust is for a node manager that is not root; as root, use --map-user %s=ACCOUNT", p.Trusted[0])
	}
	for name := range p.Mapped {
		if _, err := p.Resolve(name); err != nil {
			return err
		}
	}
	return nil
}

// Resolve returns the account for a user's containers, or why there is none.
func (p Policy) Resolve(name string) (Account, error) {
	target, mapped := p.Mapped[name]
	if !mapped {
		target = name
	}
	if p.Self.UID != 0 {
		if target == p.Self.Name || slices.Contains(p.Trusted, name) || slices.Contains(p.Trusted, Anyone) {
			return p.Self, nil
		}
		return Account{}, fmt.Errorf("the node manager runs as %s and does not trust user %s (see its --trust flag)", p.Self.Name, name)
	}
	if uid, gid, numeric := strings.Cut(target, ":"); numeric && mapped {
		return fromUser(&user.User{Username: name, HomeDir: "/", Uid: uid, Gid: gid}, nil)
	}
	u, err := user.Lookup(target)
	if err != nil {
		return Account{}, fmt.Errorf("user %s has no OS account (see the node manager's --map-user flag): %w", name, err)
	}
	groups, _ := u.GroupIds() // Without a group file there is just the primary group.
	account, err := fromUser(u, groups)
	if err == nil && !mapped && account.UID < firstPersonalUID {
		return Account{}, fmt.Errorf("%s is a system account, which runs containers only if the node manager's --map-user flag names it", name)
	}
	return account, err
}

func fromUser(u *user.User, groups []string) (Account, error) {
	var ids []uint32
	for _, text := range append([]string{u.Uid, u.Gid}, groups...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return Account{}, fmt.Errorf("the account of %s: %q is not a user or group id", u.Username, text)
		}
		ids = append(ids, uint32(id))
	}
	return Account{Name: u.Username, Home: u.HomeDir, UID: int(ids[0]), GID: int(ids[1]), Groups: ids[2:]}, nil
}
