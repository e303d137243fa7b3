// Package layout checks that the imports of this module follow docs/design.md, and that the manual's links lead somewhere.
package layout
