// Apicheck compares the public API of the module in the working directory with a baseline.
//
// The baseline has a line for each thing that a user may rely on, so a change is incompatible
// when it takes a line away. It is text, to be read in a review: apidiff's baseline would need
// either git history or megabytes of Kubernetes's types in binary.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

func main() {
	baseline := flag.String("baseline", "hack/api.txt", "the `file` that lists the released API")
	update := flag.Bool("update", false, "make the present API the baseline, as at a release")
	flag.Parse()
	var err error
	switch {
	case flag.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q: give none, or --update", flag.Arg(0))
	case *update:
		err = write(".", *baseline)
	default:
		err = check(".", *baseline, os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "apicheck:", err)
		os.Exit(1)
	}
}

func write(module, baseline string) error {
	present, err := features(module)
	if err != nil {
		return err
	}
	return os.WriteFile(baseline, []byte(strings.Join(present, "\n")+"\n"), 0o644)
}

func check(module, baseline string, out io.Writer) error {
	text, err := os.ReadFile(baseline)
	if err != nil {
		return fmt.Errorf("%w: restore the baseline from git, or make one with --update", err)
	}
	var released []string
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\uFEFF")) {
		if line = strings.TrimSpace(line); line != "" {
			released = append(released, line)
		}
	}
	if len(released) == 0 {
		return fmt.Errorf("%s is empty: restore it from git, or make it again with --update", baseline)
	}
	present, err := features(module)
	if err != nil {
		return err
	}
	gone, added := without(released, present), without(present, released)
	for _, line := range gone {
		fmt.Fprintln(out, "-", line)
	}
	for _, line := range added {
		fmt.Fprintln(out, "+", line)
	}
	if len(gone) > 0 {
		return errors.New(`the lines marked "-" are incompatible changes: undo them or, for a release that may break its users, run with --update`)
	}
	fmt.Fprintln(out, "The public API is compatible with", baseline)
	return nil
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}
