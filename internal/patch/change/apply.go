package change

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Apply carries out the changes under root, and then calls finish, if it is
// not nil. If any of that fails, or ctx ends first, it puts everything back.
//
// Each file is replaced by a rename, so a reader never sees half of one. An
// existing file keeps its permissions, and a symbolic link is written through.
// Directories are made as needed, and removed when a deletion empties them.
func (s Set) Apply(ctx context.Context, root string, finish func() error) error {
	tx := transaction{root: filepath.Clean(root)}
	err := tx.run(ctx, s)
	if err == nil && finish != nil {
		err = finish()
	}
	if err != nil {
		if failed := tx.rollBack(); failed != nil {
			return fmt.Errorf("%w\nand the files could not all be put back: %w", err, failed)
		}
		return err
	}
	return tx.commit()
}

// A transaction keeps each replaced file aside under another name, so that
// going back needs no space on the disk.
type transaction struct {
	root    string
	undo    []func() error // the inverse of each step taken, oldest first
	backups []string
}

func (tx *transaction) run(ctx context.Context, set Set) error {
	for _, file := range set {
		if ctx.Err() != nil {
			return fmt.Errorf("interrupted: %w", context.Cause(ctx))
		}
		if err := tx.change(file); err != nil {
			return fmt.Errorf("cannot write %s: %w", file.Path, err)
		}
	}
	return nil
}

func (tx *transaction) change(file File) error {
	path := filepath.Join(tx.root, filepath.FromSlash(file.Path))
	current, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if exists := err == nil; exists != file.Before.Exists || !bytes.Equal(current, file.Before.Data) {
		return errors.New("something else changed it meanwhile; run the command again")
	}
	switch {
	case !file.After.Exists:
		return tx.setAside(path)
	case !file.Before.Exists:
		return tx.create(path, file.After)
	default:
		return tx.replace(path, file)
	}
}

func (tx *transaction) create(path string, content Content) error {
	if _, err := os.Lstat(path); err == nil {
		return errors.New("it is a symbolic link to nothing; remove it")
	}
	if err := tx.makeDir(filepath.Dir(path)); err != nil {
		return err
	}
	mode := fs.FileMode(0o666)
	if content.Executable {
		mode = 0o777
	}
	staged, err := tx.stage(path, content.Data, mode)
	if err != nil {
		return err
	}
	return tx.rename(staged, path)
}

func (tx *transaction) replace(link string, file File) error {
	path, err := filepath.EvalSymlinks(link)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	stageExactly := func(data []byte) (string, error) {
		staged, err := tx.stage(path, data, info.Mode().Perm())
		if err != nil {
			return "", err
		}
		return staged, os.Chmod(staged, info.Mode().Perm())
	}
	backup, err := stageExactly(file.Before.Data)
	if err != nil {
		return err
	}
	staged, err := stageExactly(file.After.Data)
	if err != nil {
		return err
	}
	if err := os.Rename(staged, path); err != nil {
		return err
	}
	tx.backups = append(tx.backups, backup)
	tx.undo = append(tx.undo, func() error { return os.Rename(backup, path) })
	return nil
}

// stage writes data to a new file beside path, and returns its name.
func (tx *transaction) stage(path string, data []byte, mode fs.FileMode) (string, error) {
	staged := beside(path)
	tx.undo = append(tx.undo, func() error { return os.RemoveAll(staged) })
	return staged, os.WriteFile(staged, data, mode)
}

func (tx *transaction) setAside(path string) error {
	backup := beside(path)
	tx.backups = append(tx.backups, backup)
	return tx.rename(path, backup)
}

func (tx *transaction) rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	tx.undo = append(tx.undo, func() error { return os.Rename(to, from) })
	return nil
}

func (tx *transaction) makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := tx.makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777); err != nil {
		return err
	}
	tx.undo = append(tx.undo, func() error { return os.Remove(dir) })
	return nil
}

func (tx *transaction) rollBack() error {
	var failed error
	for _, undo := range slices.Backward(tx.undo) {
		failed = errors.Join(failed, undo())
	}
	return failed
}

func (tx *transaction) commit() error {
	var failed error
	for _, backup := range tx.backups {
		failed = errors.Join(failed, os.Remove(backup))
		for dir := filepath.Dir(backup); dir != tx.root && removeIfEmpty(dir); {
			dir = filepath.Dir(dir)
		}
	}
	return failed
}

// removeIfEmpty never removes a symbolic link, whatever it leads to.
func removeIfEmpty(dir string) bool {
	info, err := os.Lstat(dir)
	return err == nil && info.IsDir() && os.Remove(dir) == nil
}

// beside returns an unused name, which the go command ignores, in the directory of path.
func beside(path string) string {
	return filepath.Join(filepath.Dir(path), scratchPrefix+rand.Text())
}

const scratchPrefix = ".everyshard-"

// IsScratch reports whether a path is that of a file that [Set.Apply] keeps while it works.
func IsScratch(path string) bool { return strings.HasPrefix(filepath.Base(path), scratchPrefix) }
