package compat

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
