package rmapp

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// manifestName is where a cluster-mode driver finds its manifest, in its container's folder.
const manifestName = ".bobbin-manifest"

func (l *Link) uploadManifest(ctx context.Context) error {
	if l.config.Manifest == nil {
		return nil
	}
	artifact, err := l.UploadBytes(ctx, l.config.Manifest)
	l.manifestHash = artifact.Hash
	return err
}

func readManifest() ([]byte, error) {
	manifest, err := os.ReadFile(manifestName)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading the application's manifest: %w", err)
	}
	return manifest, nil
}
