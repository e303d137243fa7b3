package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"text/tabwriter"
)

// count is the number of reconciled keys whose pods match.
func (o owners) count(match func(pods []int) bool) (n int) {
	for _, pods := range o {
		if match(pods) {
			n++
		}
	}
	return n
}

func several(pods []int) bool { return len(pods) > 1 }

func printTable(w io.Writer, outcomes [len(variants)]owners) error {
	fmt.Fprintf(w, "\n%d ConfigMaps, hashed into %d buckets (shares of the work), on %d pods\n\n", keys, buckets, replicas)
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	row := func(name string, cell func(variant int) string) {
		for i := range variants {
			name += "\t" + cell(i)
		}
		fmt.Fprintln(table, name)
	}
	counts := func(name string, count func(owners) int) {
		row(name, func(i int) string { return strconv.Itoa(count(outcomes[i])) })
	}
	row("", func(i int) string { return variants[i].kind })
	row("", func(i int) string { return variants[i].image })
	for ordinal := range replicas {
		onPod := func(pods []int) bool { return slices.Contains(pods, ordinal) }
		counts(fmt.Sprint("reconciled by pod ", ordinal), func(o owners) int { return o.count(onPod) })
	}
	counts("reconciled by two pods", func(o owners) int { return o.count(several) })
	counts("never reconciled", func(o owners) int { return keys - len(o) })
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "\nUnpatched, a StatefulSet's pods take one bucket each, and a Deployment's first pod takes them all.\n"+
		"Patched, the pods share out all %d. They only need RBAC permission for Leases.\n", buckets)
	return err
}
