// Package label has the label of every object that everyshard makes, and the name of its release.
package label

// The label's key and value. The value is also our name in managed fields.
const (
	Key   = "app.kubernetes.io/managed-by"
	Value = "everyshard"
)

// Release is the version of everyshard that these sources belong to.
const Release = "0.3.0"
