package admin

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/ondisk"
	"github.com/bobbin-cluster/bobbin/resourcemanager/artifacts"
)

func sampleBackup() []byte {
	manifest, _ := ondisk.Encode(backupVersion, Manifest{StateSHA256: fmt.Sprintf("%x", sha256.Sum256([]byte("state")))})
	var backup bytes.Buffer
	archive := tar.NewWriter(&backup)
	artifact := fmt.Sprintf("%s/%x", artifactsFolder, sha256.Sum256([]byte("program")))
	for _, entry := range [][2]string{{manifestEntry, string(manifest)}, {stateEntry, "state"}, {artifact, "program"}, {lastEntry, ""}} {
		_ = writeHeader(archive, entry[0], int64(len(entry[1])))
		_, _ = io.WriteString(archive, entry[1])
	}
	return backup.Bytes()
}

func FuzzADamagedBackupIsNeverMisread(f *testing.F) {
	f.Add(uint(0), byte(0), uint(0))
	f.Add(uint(1536), byte(1), uint(0))
	f.Add(uint(0), byte(0), uint(512))
	f.Fuzz(func(t *testing.T, at uint, damage byte, cut uint) {
		data := sampleBackup()
		data[at%uint(len(data))] ^= damage
		store, err := artifacts.OpenStore(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		var state []byte
		backup, err := ReadBackup(bytes.NewReader(data[:uint(len(data))-cut%uint(len(data))]))
		if err == nil {
			err = backup.Unpack(func(r io.Reader) (err error) { state, err = io.ReadAll(r); return err }, store)
		}
		whole := string(state) == "state" && store.Has(fmt.Sprintf("%x", sha256.Sum256([]byte("program"))))
		if err == nil && !whole || err != nil && damage == 0 && cut == 0 {
			t.Errorf("read %q, %v", state, err)
		}
	})
}
