package route

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
)

// Diff returns the changes with paths from the top of the git work tree, or from Root outside one. git apply
// reads paths from the top, and skips without a word those that are not under the directory it runs in.
func (p Proposal) Diff() (string, error) {
	dir, err := filepath.EvalSymlinks(p.Root)
	if err != nil {
		return "", err
	}
	for top := dir; ; top = filepath.Dir(top) {
		if _, err := os.Stat(filepath.Join(top, ".git")); err == nil {
			path, err := filepath.Rel(top, dir)
			return p.Changes.Under(filepath.ToSlash(path)).Diff(), err
		}
		if top == filepath.Dir(top) {
			return p.Changes.Diff(), nil
		}
	}
}

// isIgnored reports whether git would leave a path under dir out of a commit,
// even once the .gitignore of the copy is there: only an ignored directory can do that.
func isIgnored(ctx context.Context, dir, subdirectory string) bool {
	return exec.CommandContext(ctx, "git", "-C", dir, "check-ignore", "--quiet", subdirectory+"/").Run() == nil
}
