// Package guard holds the admission policy that keeps a StatefulSet's replicas
// equal to the count that its pods are told.
package guard

import (
	"bytes"
	_ "embed"

	"github.com/everyshard/everyshard/internal/cli/kube"
)

var (
	//go:embed policy.yaml
	policy []byte
	//go:embed binding.yaml
	binding []byte
)

// Manifests returns the ValidatingAdmissionPolicy and its binding.
func Manifests() kube.Manifests { return kube.Manifests{bytes.Clone(policy), bytes.Clone(binding)} }
