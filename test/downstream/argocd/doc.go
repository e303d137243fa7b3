// Package argocd runs a user's build of Argo CD's application controller, with its repo-server,
// Redis and a git repository, and checks what its users would see. docs/conformance.md says how.
package argocd
