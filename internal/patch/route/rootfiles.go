package route

import (
	"bytes"
	"io/fs"
	"slices"

	"github.com/everyshard/everyshard/internal/patch/change"
	"github.com/everyshard/everyshard/internal/patch/graft"
)

const gitignoreFile = ".gitignore"

// gitignore keeps a rule such as "controller" or "webhook", meant for a binary,
// from dropping a package of the copy from the commit.
const gitignore = `# Written by everyshard. The build needs these files, whatever a .gitignore further up says.
!*
.DS_Store
*~
`

// keepsAtRoot reports whether the copy is to have a dot file of upstream's. It must if `go mod vendor`
// takes that file, since a vendor directory could not be put back as it was without it.
func (dep Dependency) keepsAtRoot(tree fs.FS, name string) bool {
	info, err := fs.Stat(tree, name)
	return dep.RootIsPackage && err == nil && info.Mode().IsRegular() && name != ".git"
}

// upstreamRules returns a .gitignore without ours.
func upstreamRules(file change.Content) change.Content {
	rules, _, found := bytes.Cut(file.Data, change.EndingsLike(file.Data, []byte(gitignore)))
	if found && len(rules) == 0 {
		return change.Content{}
	}
	file.Data = slices.Clone(rules)
	return file
}

// rootChanges returns the changes that give a vendored root package the files that we add at the root of a copy.
// If the copy's files are nil, the changes take ours out.
func (v *vendor) rootChanges(copied map[string]change.Content) (change.Set, error) {
	if !slices.Contains(v.list, v.dep.Module) {
		return nil, nil
	}
	want := map[string]change.Content{graft.StampFile: copied[graft.StampFile], gitignoreFile: copied[gitignoreFile]}
	if copied == nil {
		vendored, err := change.Read(v.tree, gitignoreFile)
		if err != nil {
			return nil, err
		}
		want[gitignoreFile] = upstreamRules(vendored)
	}
	changes, err := change.To(v.tree, want)
	return changes.Under(v.dep.vendoredPath()), err
}
