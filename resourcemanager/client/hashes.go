package client

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Hashing a large program is a third of a submit that sends nothing new. So the hash is
// remembered, in one of 256 files in the user's cache, until the file changes in any way.
const (
	worthRemembering = 1 << 20
	// settled is longer than any file system's clock tick, within which a change could hide.
	settled = 3 * time.Second
)

func hashOf(content io.ReaderAt) (Artifact, error) {
	hash := sha256.New()
	size, err := io.Copy(hash, io.NewSectionReader(content, 0, math.MaxInt64))
	return Artifact{hex.EncodeToString(hash.Sum(nil)), size}, err
}

func hashOfFile(file *os.File, now time.Time) (Artifact, error) {
	var stat unix.Stat_t
	cache, err := os.UserCacheDir()
	if err != nil || unix.Fstat(int(file.Fd()), &stat) != nil || stat.Size < worthRemembering || now.Sub(time.Unix(stat.Ctim.Unix())) < settled {
		return hashOf(file)
	}
	host, _ := os.Hostname() // Machines may share the cache, and not their device numbers.
	version := sha256.Sum256(fmt.Append(nil, host, file.Name(), stat.Dev, stat.Ino, stat.Size, stat.Mtim, stat.Ctim))
	path := filepath.Join(cache, "bobbin", "hashes", hex.EncodeToString(version[:1]))
	// The seal ties a hash to its version, so a torn or foreign entry is only a miss.
	entry := func(hash string) string {
		return fmt.Sprintf("%s %x", hash, sha256.Sum256(append(version[:], hash...)))
	}
	known, _ := os.ReadFile(path)
	if hash := string(known[:min(len(known), 2*sha256.Size)]); string(known) == entry(hash) {
		return Artifact{hash, stat.Size}, nil
	}
	artifact, err := hashOf(file)
	if err == nil && artifact.Size == stat.Size && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		_ = os.WriteFile(path, []byte(entry(artifact.Hash)), 0o600) // It only saves time.
	}
	return artifact, err
}
