// Package route has the ways for a patch to reach a build: in place, through a replace
// directive, and through the vendor directory. What to patch is given to it as a value.
//
// # The copy
//
// The download is verified as the go command verifies any other. The copy is a module of its own, so ./... does not reach it. It leaves
// out the dot files at upstream's root, unless that is a package, and has a .gitignore that keeps a rule of the user's, such as one for a binary called controller,
// from dropping one of its packages. Line endings and file modes do not count as edits. A file that everyshard wrote and someone has
// edited is never overwritten or removed. A vendor directory is edited to what "go mod vendor" would make of the copy, and keeps the
// user's other changes, unless there is a new pin.
//
// "go-licenses save --force" deletes the directory that it saves to. So where third_party has licences under import paths, a new copy
// goes in third_party_everyshard. A copy from before stays where it is, with a note, and one that has been deleted is made anew there.
//
// # Workspaces
//
// One copy serves a whole workspace, and a vendor directory from "go work vendor" is kept in step. The directive goes in:
//
//   - the module's go.mod, which holds with and without the workspace;
//   - go.work as well, when that or another module replaces the dependency with the same code;
//   - go.work alone, when the workspace builds other code than that go.mod alone would, or the command runs where there is no go.mod.
//
// With GOWORK=off only the module is seen. -modfile in GOFLAGS is refused, because a build would not read the go.mod that is patched.
package route
