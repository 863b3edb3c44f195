package localize

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/archive"
	"github.com/bobbin-cluster/bobbin/internal/storage"
)

// source describes what a URL names.
type source struct {
	Version    string // changes whenever the content does
	ModifiedMs int64
	Folder     bool // the content is then a tar of it
}

// sourceFile is a file or folder, named relative to the URL.
type sourceFile struct {
	name string
	path storage.Path
	info storage.Info
}

// writeURL is the work of the helper process. It writes a source as a line of JSON, then the content.
func writeURL(ctx context.Context, url string, to io.Writer) error {
	top, err := storage.Process.Resolve(url, "/")
	if err != nil {
		return err
	}
	files, err := listTree(ctx, top)
	if err != nil {
		return err
	}
	version := sha256.New()
	for _, file := range files {
		fmt.Fprintf(version, "%q %d %d\n", file.name, file.info.Size, file.info.Modified.UnixNano())
	}
	found := source{hex.EncodeToString(version.Sum(nil)), files[0].info.Modified.UnixMilli(), files[0].info.Kind == storage.Folder}
	if err := json.NewEncoder(to).Encode(found); err != nil {
		return err
	} else if !found.Folder {
		return files[0].copy(ctx, to)
	}
	packer := tar.NewWriter(to)
	for _, file := range files {
		// Stores do not say what is executable, so everything is.
		header := &tar.Header{Name: file.name, Typeflag: tar.TypeDir, Mode: 0o755, ModTime: file.info.Modified}
		if file.info.Kind == storage.Regular {
			header.Typeflag, header.Size = tar.TypeReg, file.info.Size
		}
		if err = packer.WriteHeader(header); err == nil && header.Typeflag == tar.TypeReg {
			err = file.copy(ctx, packer)
		}
		if err != nil {
			return err
		}
	}
	return packer.Close()
}

// listTree lists a path and all below it, parents first.
func listTree(ctx context.Context, top storage.Path) ([]sourceFile, error) {
	info, err := top.Stat(ctx)
	files := []sourceFile{{".", top, info}}
	for i := 0; i < len(files) && err == nil; i++ {
		switch file := files[i]; {
		case file.info.Kind == storage.Special:
			err = fmt.Errorf("%s is neither a file nor a folder", file.path.Quoted())
		case len(files) > storage.MaxFiles || strings.Count(file.name, "/") >= archive.MaxDepth:
			err = fmt.Errorf("%s has more than %d files or %d levels", top.Quoted(), storage.MaxFiles, archive.MaxDepth)
		case file.info.Kind == storage.Folder:
			var children []storage.Info
			children, err = file.path.List(ctx)
			for _, child := range children {
				files = append(files, sourceFile{path.Join(file.name, child.Name), file.path.Join(child.Name), child})
			}
		}
	}
	return files, err
}

func (f sourceFile) copy(ctx context.Context, to io.Writer) error {
	file, err := f.path.Open(ctx)
	if err != nil {
		return err
	}
	defer file.Close()
	if n, err := io.Copy(to, file); err != nil || n == f.info.Size {
		return err
	}
	return fmt.Errorf("%s changed while it was read", f.path.Quoted())
}
