package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
)

// count is the number of reconciled keys whose pods match.
func (o owners) count(match func(pods []string) bool) (n int) {
	for _, pods := range o {
		if match(pods) {
			n++
		}
	}
	return n
}

func several(pods []string) bool { return len(pods) > 1 }

func printTable(w io.Writer, unpatched, patched owners) error {
	fmt.Fprintf(w, "\n%d ConfigMaps, hashed into %d buckets (shares of the work), on %d pods\n\n", keys, buckets, replicas)
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	row := func(name string, left, right int) { fmt.Fprintf(table, "%s\t%9d\t%7d\n", name, left, right) }
	fmt.Fprint(table, "\tunpatched\tpatched\n")
	for ordinal := range replicas {
		onPod := func(pods []string) bool { return slices.Contains(pods, workload.Pod(ordinal)) }
		row("reconciled by pod "+workload.Pod(ordinal), unpatched.count(onPod), patched.count(onPod))
	}
	row("reconciled by two pods", unpatched.count(several), patched.count(several))
	row("never reconciled", keys-len(unpatched), keys-len(patched))
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "\nUnpatched, each pod takes one bucket, so %d buckets have no pod.\n"+
		"Patched, the pods share out all %d. They only need RBAC permission for Leases.\n", buckets-replicas, buckets)
	return err
}
