package planclusters

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

var extensions = []string{".json", ".yaml", ".yml"}

// ReadPath reads what kubectl's -f would: a file, the manifests in a directory, or the matches of a pattern.
func (in *Inventory) ReadPath(name string, recursive bool) error {
	names := []string{name}
	if _, err := os.Stat(name); err != nil {
		if names, _ = filepath.Glob(name); len(names) == 0 {
			return fmt.Errorf("cannot read %s: %w; give -f a file, a directory, or - for standard input", name, errors.Unwrap(err))
		}
	}
	for _, match := range names {
		info, err := os.Stat(match)
		if err == nil && info.IsDir() {
			err = in.readDirectory(match, recursive)
		} else {
			err = in.readFile(match, match == name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (in *Inventory) readDirectory(dir string, recursive bool) error {
	found := false
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", dir, err)
		case entry.IsDir() && name != "." && !recursive:
			return fs.SkipDir
		case entry.IsDir() || !slices.Contains(extensions, path.Ext(name)):
			return nil
		}
		found = true
		return in.readFile(filepath.Join(dir, name), false)
	})
	if err == nil && !found {
		return fmt.Errorf("directory %s has no .json, .yaml or .yml file: name another, or add -R to read its subdirectories", dir)
	}
	return err
}

func (in *Inventory) readFile(name string, named bool) error {
	if info, err := os.Stat(name); !named && (errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular()) {
		in.passedOver = append(in.passedOver, name+" is passed over: it is neither a file nor a link to one")
		return nil
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return in.read(name, file, named)
}
