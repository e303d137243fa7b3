// Package compat parses the environment variables of sharded controllers into
// typed settings: Knative's STATEFUL_* variables, Argo CD's ARGOCD_* variables
// and everyshard's own.
//
// Knative's variables are read exactly as knative.dev/pkg reads them, mistakes
// included, because stock and patched pods must agree on the mode and on every
// bucket name. everyshard's own variables tolerate whitespace and letter case.
package compat
