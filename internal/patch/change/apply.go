package change

import (
	"bytes"
	"context"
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
//
// What is needed to go back is kept in memory. So a process that is killed
// leaves the changes made so far, and at most one file for which [IsScratch]
// holds, which goes when that change is made again.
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
	}
	return err
}

type transaction struct {
	root string
	undo []func() error // the inverse of each step taken, oldest first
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
		if file.Before.Exists {
			if err := tx.remove(path, file.Before.Data); err != nil {
				return err
			}
		}
		for dir := filepath.Dir(path); dir != tx.root && tx.removeIfEmpty(dir); {
			dir = filepath.Dir(dir)
		}
		return nil
	case !file.Before.Exists:
		return tx.create(path, file.After)
	default:
		return tx.replace(path, file)
	}
}

// record notes how to take a step back, unless the step failed.
func (tx *transaction) record(err error, undo func() error) error {
	if err == nil {
		tx.undo = append(tx.undo, undo)
	}
	return err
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
	return tx.record(write(path, content.Data, mode), func() error { return os.Remove(path) })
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
	if err := tx.record(write(path, file.After.Data, info.Mode()), func() error { return restore(path, file.Before.Data, info.Mode()) }); err != nil {
		return err
	}
	return os.Chmod(path, info.Mode())
}

func (tx *transaction) remove(path string, data []byte) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	undo := func() error { return restore(path, data, info.Mode()) }
	if target, err := os.Readlink(path); err == nil {
		undo = func() error { return os.Symlink(target, path) }
	}
	return tx.record(os.Remove(path), undo)
}

// removeIfEmpty reports whether dir is gone. It never removes a symbolic link, whatever that leads to.
func (tx *transaction) removeIfEmpty(dir string) bool {
	info, err := os.Lstat(dir)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	return info.IsDir() && tx.record(os.Remove(dir), func() error { return os.Mkdir(dir, info.Mode().Perm()) }) == nil
}

func (tx *transaction) makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := tx.makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	return tx.record(os.Mkdir(dir, 0o777), func() error { return os.Remove(dir) })
}

func (tx *transaction) rollBack() error {
	var failed error
	for _, undo := range slices.Backward(tx.undo) {
		failed = errors.Join(failed, undo())
	}
	return failed
}

// write puts a file in place whole, with the permissions that the umask leaves of mode.
func write(path string, data []byte, mode fs.FileMode) error {
	staged := filepath.Join(filepath.Dir(path), scratchPrefix+"new")
	if err := os.RemoveAll(staged); err != nil {
		return err
	}
	defer os.Remove(staged)
	if err := os.WriteFile(staged, data, mode.Perm()); err != nil {
		return err
	}
	return os.Rename(staged, path)
}

func restore(path string, data []byte, mode fs.FileMode) error {
	return errors.Join(write(path, data, mode), os.Chmod(path, mode))
}

// scratchPrefix starts with a dot, so the go command ignores such files.
const scratchPrefix = ".everyshard-"

// IsScratch reports whether a path is that of a temporary file of [Set.Apply].
func IsScratch(path string) bool { return strings.HasPrefix(filepath.Base(path), scratchPrefix) }
