// Package compat gives tools the parsers that a patched controller uses for its environment:
// Knative's STATEFUL_* variables, Argo CD's ARGOCD_* variables and everyshard's own.
package compat
