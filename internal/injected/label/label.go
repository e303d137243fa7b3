// Package label has the label of every object that everyshard makes.
package label

// The label's key and value. The value is also our name in managed fields.
const (
	Key   = "app.kubernetes.io/managed-by"
	Value = "everyshard"
)
