// Package envref expands references to variables in a container's env, command and args.
package envref

import "regexp"

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// Expand replaces each $(NAME) as the kubelet does: $$ is a dollar sign, and a
// name that lookup does not know stays as written.
func Expand(text string, lookup func(name string) (string, bool)) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, set := lookup(match[len("$(") : len(match)-len(")")]); set {
			return value
		}
		return match
	})
}
