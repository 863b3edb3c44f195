// Package profile reads and writes the file by which a client finds its cluster.
package profile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bobbin-cluster/bobbin/internal/atomicfile"
)

// Env names the variable that holds a profile's path.
const Env = "BOBBIN_PROFILE"

// ErrNone means that no profile was named and that the user's config folder has none.
var ErrNone = errors.New("no cluster profile: pass --profile, set " + Env + ", or start a cluster with `bobbin dev up`")

// Profile names a cluster and holds a credential for it.
type Profile struct {
	// Addresses are host:port of some managers. Any one of them leads to the rest.
	Addresses []string `yaml:"addresses"`
	// Authority is the cluster's CA certificate, in PEM.
	Authority string `yaml:"ca"`
	// Token is the user's credential. A daemon's profile has none.
	Token string `yaml:"token,omitempty"`
}

// DefaultPath is the profile's place in the user's config folder.
func DefaultPath() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "bobbin", "profile.yaml"), err
}

// Path returns the given path, or else $BOBBIN_PROFILE, or else the default.
func Path(path string) (string, error) {
	if path = cmp.Or(path, os.Getenv(Env)); path != "" {
		return path, nil
	}
	return DefaultPath()
}

// Find is Path, but returns ErrNone in place of a default that does not exist.
func Find(path string) (string, error) {
	if path = cmp.Or(path, os.Getenv(Env)); path != "" {
		return path, nil
	}
	path, err := DefaultPath()
	if err != nil {
		return "", ErrNone
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return "", ErrNone
	}
	return path, nil
}

// Load reads a profile.
func Load(path string) (Profile, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Profile{}, fmt.Errorf("reading the profile: %w", err)
	}
	var p Profile
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(&p); err != nil && !errors.Is(err, io.EOF) {
		if fields, ok := errors.AsType[*yaml.TypeError](err); ok {
			first, _, _ := strings.Cut(fields.Errors[0], " in type ")
			err = errors.New(first)
		}
		return Profile{}, fmt.Errorf("the profile %s: %w", path, err)
	}
	if len(p.Addresses) == 0 || p.Authority == "" {
		return Profile{}, fmt.Errorf("the profile %s needs both addresses and ca", path)
	}
	return p, nil
}

// Write prints the profile as YAML.
func (p Profile) Write(w io.Writer) error {
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	return errors.Join(encoder.Encode(p), encoder.Close())
}

// Save writes the profile so that only its owner can read it.
func (p Profile) Save(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Fill(path, p.Write)
}
