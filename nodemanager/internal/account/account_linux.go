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

// anyone, among the trusted users, stands for all of them.
const anyone = "*"

var nobody = Account{Name: "nobody", Home: "/nonexistent", UID: 65534, GID: 65534}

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
	Self   Account           // the node manager's own
	Mapped map[string]string // user to account name, or to UID:GID
	// Trusted users may share an account if they cannot have their own: the node manager's, or nobody if that is root.
	Trusted []string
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

// Validate refuses a policy that cannot work.
func (p Policy) Validate() error {
	for name := range p.Mapped {
		if _, err := p.Resolve(name); err != nil {
			return err
		}
	}
	return nil
}

// Resolve returns the account for a user's containers, or why there is none.
func (p Policy) Resolve(name string) (Account, error) {
	account, err := p.own(name)
	_, mapped := p.Mapped[name]
	switch trusted := slices.Contains(p.Trusted, name) || slices.Contains(p.Trusted, anyone); {
	case err == nil || mapped || !trusted:
		return account, err
	case p.Self.UID == 0:
		return nobody, nil
	default:
		return p.Self, nil
	}
}

func (p Policy) own(name string) (Account, error) {
	target, mapped := p.Mapped[name]
	if !mapped {
		target = name
	}
	uid, gid, numeric := strings.Cut(target, ":")
	switch {
	case p.Self.UID != 0 && (target == p.Self.Name || mapped && uid == strconv.Itoa(p.Self.UID)):
		return p.Self, nil
	case p.Self.UID != 0 && mapped:
		return Account{}, fmt.Errorf("--map-user %s=%s needs a node manager that is root, and this one runs as %s", name, target, p.Self.Name)
	case p.Self.UID != 0:
		return Account{}, fmt.Errorf("user %s is not trusted (see --trust) by the node manager, which runs as %s", name, p.Self.Name)
	case numeric && mapped:
		return fromUser(&user.User{Username: name, HomeDir: "/", Uid: uid, Gid: gid}, nil)
	}
	u, err := user.Lookup(target)
	if err != nil {
		return Account{}, fmt.Errorf("user %s has no OS account named %s (see --map-user)", name, target)
	}
	groups, _ := u.GroupIds() // Without a group file there is just the primary group.
	account, err := fromUser(u, groups)
	if err == nil && !mapped && account.UID < firstPersonalUID {
		return Account{}, fmt.Errorf("%s is a system account, which runs containers only if --map-user names it", name)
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
