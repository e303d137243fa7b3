// Package tekton runs a user's build of Tekton Pipelines' controller and resolvers, under their
// own RBAC and timings, and checks what their users would see. docs/conformance.md says how.
package tekton
