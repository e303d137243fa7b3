// Package wrappers holds the files that take the place of the renamed
// declarations. They compile only inside the patched module, hence their ending.
package wrappers

import "embed"

// Files has each wrapper at knative/<its path in knative.dev/pkg>.txt.
//
//go:embed knative
var Files embed.FS
