// Package scaffold makes a Go module that holds a working job.
package scaffold

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
)

// libraryDir is where a new module keeps its copy of the library.
const libraryDir = "third_party/bobbin"

// FirstSteps is what to type in a new module.
const FirstSteps = `    go test
    CGO_ENABLED=0 go build -o job
    bobbin submit ./job orders.csv out
`

//go:embed template
var template embed.FS

// Create makes a module in dir, which must be empty or absent, and leaves nothing if it
// fails. Library holds the files of Bobbin's own module. An empty modulePath is made from dir.
func Create(dir, modulePath string, library fs.FS) (err error) {
	if dir == "" {
		return errors.New("the folder's name is empty")
	}
	if modulePath == "" {
		modulePath = pathFor(dir)
	}
	files, err := moduleFiles(modulePath, library)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	existed := err == nil
	if !existed && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if entry.Name() != ".git" {
			return fmt.Errorf("%s already holds files: name a new or empty folder", dir)
		}
	}
	defer func() {
		if err != nil {
			undo(dir, existed, files)
		}
	}()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o666); err != nil {
			return err
		}
	}
	return nil
}

func undo(dir string, existed bool, files map[string][]byte) {
	for name := range files {
		top, _, _ := strings.Cut(name, "/")
		_ = os.RemoveAll(filepath.Join(dir, top))
	}
	if !existed {
		_ = os.Remove(dir)
	}
}

var unfitForPath = regexp.MustCompile(`[^a-z0-9]+`)

// pathFor adds a domain, so that a folder named "sort" does not clash with the standard package.
func pathFor(dir string) string {
	absolute, _ := filepath.Abs(dir)
	path := "example.com/" + strings.Trim(unfitForPath.ReplaceAllString(strings.ToLower(filepath.Base(absolute)), "-"), "-")
	if module.CheckPath(path) != nil {
		return "example.com/job"
	}
	return path
}

func moduleFiles(modulePath string, library fs.FS) (map[string][]byte, error) {
	files := map[string][]byte{".gitignore": []byte("/job\n/out/\n")}
	job, err := fs.Sub(template, "template")
	if err != nil {
		return nil, err
	}
	isTest := func(name string) bool {
		return strings.HasSuffix(name, "_test.go") || strings.Contains(name, "/testdata/")
	}
	if err := errors.Join(
		collect(files, "", job, func(string) bool { return false }),
		collect(files, libraryDir+"/", library, isTest),
	); err != nil {
		return nil, err
	}
	files["go.sum"] = files[libraryDir+"/go.sum"]
	files["go.mod"], err = goMod(modulePath, files[libraryDir+"/go.mod"])
	return files, err
}

func collect(files map[string][]byte, prefix string, from fs.FS, skip func(name string) bool) error {
	return fs.WalkDir(from, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !skip(name) {
			files[prefix+name], err = fs.ReadFile(from, name)
		}
		return err
	})
}

// goMod requires all that the library does, so that any of its packages can be imported with
// no further command. The replace line keeps Go from ever fetching the library's path.
func goMod(modulePath string, libraryMod []byte) ([]byte, error) {
	if err := module.CheckImportPath(modulePath); err != nil {
		return nil, err
	}
	library, err := modfile.Parse("go.mod", libraryMod, nil)
	if err != nil {
		return nil, err
	}
	libraryPath := library.Module.Mod.Path
	if modulePath == libraryPath {
		return nil, fmt.Errorf("%s is the library's own path", modulePath)
	}
	text := fmt.Appendf(nil, "module %s\n\ngo %s\n\nrequire %s v0.0.0\n\nreplace %[3]s => ./%s\n\nrequire (\n",
		modulePath, library.Go.Version, libraryPath, libraryDir)
	for _, required := range library.Require {
		text = fmt.Appendf(text, "\t%s %s // indirect\n", required.Mod.Path, required.Mod.Version)
	}
	return append(text, ")\n"...), nil
}
