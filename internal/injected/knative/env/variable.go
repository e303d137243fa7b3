// Package env parses Knative's STATEFUL_* variables, and everyshard's own.
//
// Knative's variables are read exactly as knative.dev/pkg reads them, mistakes
// included, because unpatched and patched pods must agree on the mode and on every
// bucket name. everyshard's own variables tolerate whitespace and letter case.
package env

import "fmt"

// Lookup returns the value of an environment variable and whether it is set.
// [os.LookupEnv] is one.
type Lookup func(name string) (value string, set bool)

// VariableError describes a variable that is missing or malformed.
type VariableError struct {
	// Name is the variable.
	Name string
	// Value is what it holds, if Set.
	Value string
	Set   bool
	// Fix says what the operator should do.
	Fix string
}

func (e *VariableError) Error() string {
	if !e.Set {
		return fmt.Sprintf("%s is not set: %s", e.Name, e.Fix)
	}
	return fmt.Sprintf("%s=%q is not valid: %s", e.Name, e.Value, e.Fix)
}
