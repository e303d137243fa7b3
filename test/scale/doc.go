// Package scale measures how the cost of a step, of a shutdown and of other programs' Leases grows with their number.
package scale
