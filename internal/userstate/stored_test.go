package userstate

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/fixture"
	"github.com/bobbin-cluster/bobbin/internal/segments"
)

// The record, the manifest and the checkpoint have versions and fixtures of their own. This is the folder around them.
func TestTheFirstFormOfAnApplicationsFolderOpensWhole(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", fixture.Open(t, "folder-v1", func(dir string) {
		t.Setenv("XDG_STATE_HOME", dir)
		for _, id := range []string{"failed", "succeeded"} {
			a, err := CreateApplication(id, []byte("record"), []byte("manifest"))
			if err != nil {
				t.Fatal(err)
			}
			_, err = io.WriteString(a.Log(segments.Stderr), "output")
			if err := errors.Join(err, a.SetCheckpoint(t.Context(), []byte("checkpoint")), a.Close(id == "succeeded")); err != nil {
				t.Fatal(err)
			}
		}
	}))
	a := FindApplication("failed")
	if a == nil || a.Running() || a.Succeeded() || !FindApplication("succeeded").Succeeded() {
		t.Fatal("the outcomes are lost")
	}
	var output strings.Builder
	record, manifest, errRecord := a.Record()
	checkpoint, errCheckpoint := a.Checkpoint(t.Context())
	_, _, errLog := a.ReadLog(segments.Stderr, 0, &output)
	if got := string(record) + string(manifest) + string(checkpoint) + output.String(); got != "recordmanifestcheckpointoutput" {
		t.Error(got, errRecord, errCheckpoint, errLog)
	}
}
