// Package layout checks that the imports of this module follow docs/architecture.md.
package layout
