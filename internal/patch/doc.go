// Package patch puts everyshard into the Go module in a directory, checks that
// it is there, takes it out again, or prints it as a diff.
//
// Each operation first works out every change in memory, so a refusal writes
// nothing, and then applies them all or none.
//
// # Adding a target
//
//  1. Put the logic in a package under internal/injected, where it is compiled and tested, and give it a row in test/layout.
//  2. Make a folder here, with a function that edits a [graft.Draft]. It renames each function with Draft.Rename, which refuses
//     an unexpected signature, and adds each wrapper with Relocation.AddWrapper, which brings the packages that the wrapper
//     imports. Keep wrappers to a few calls: they compile only inside the target, so they are stored as .go.txt.
//  3. For a module that controllers require, add a [route.Dependency] to dependencies, as package knative does. It then has
//     every route, --check, --undo and upgrades. For a program that is patched in its own checkout, return route.InPlace
//     from chooseRoute, as for Argo CD. A target that comes on top of a dependency wraps that dependency's route, as package tekton does.
//  4. Test it on a small fixture of your own with upstream's signatures. No copy of upstream is committed.
package patch
