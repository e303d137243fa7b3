package sharding

import (
	"fmt"
	"strconv"
	"strings"
)

// The annotations of a cluster's Secret whose values are [Cluster.Weight] and [Cluster.Split].
const (
	WeightAnnotation = "everyshard/weight"
	SplitAnnotation  = "everyshard/split"
)

// maxWeight keeps every sum of weights exact, as an integer and as a float.
const maxWeight = 1_000_000_000

// weight returns the cluster's own weight, and whether it has a valid one.
func (c *Cluster) weight() (int64, bool) {
	if c.Weight == "" {
		return 0, false
	}
	weight, err := strconv.ParseInt(strings.TrimSpace(c.Weight), 10, 64)
	return weight, err == nil && 0 <= weight && weight <= maxWeight
}

// split returns whether the cluster asks to be split, and whether it says so or the opposite in a valid way.
func (c *Cluster) split() (split, valid bool) {
	text := strings.ToLower(strings.TrimSpace(c.Split))
	return text == "true", text == "true" || text == "false"
}

// annotationFaults describes the annotations that are ignored because of their values.
func (c *Cluster) annotationFaults() (faults []string) {
	const format = "cluster %s has %s: %.24q, which is ignored: write %s, or remove the annotation"
	if _, valid := c.weight(); !valid && c.Weight != "" {
		faults = append(faults, fmt.Sprintf(format, c.label(), WeightAnnotation, c.Weight, `a whole number of apps from 0 to a billion, such as "200"`))
	}
	if _, valid := c.split(); !valid && c.Split != "" {
		faults = append(faults, fmt.Sprintf(format, c.label(), SplitAnnotation, c.Split, `"true" or "false"`))
	}
	return faults
}
