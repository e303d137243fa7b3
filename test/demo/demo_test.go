package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/everyshard/everyshard/test/conformance/controlplane"
)

func TestDemo(t *testing.T) {
	// Only to skip or fail as the other real-server tests do: the demo starts its own.
	plane := controlplane.ForTest(t, controlplane.Options{})
	plane.RequireControllerManager(t)
	if err := plane.Stop(); err != nil {
		t.Fatal(err)
	}
	var table strings.Builder
	if err := demo(t.Context(), &table, t.Output()); err != nil {
		t.Fatal(err, table.String())
	}
	for _, row := range []string{`never reconciled +(\d\d|1\d\d) +0 +0 +0\n`, `by two pods +0 +0 +0 +0\n`, `by pod 3 +[1-9]\d* +[1-9]\d* +0 +[1-9]\d*\n`} {
		if !regexp.MustCompile(row).MatchString(table.String()) {
			t.Errorf("no row matches %q:%s", row, table.String())
		}
	}
}
