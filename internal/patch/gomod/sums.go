package gomod

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/module"

	"github.com/everyshard/everyshard/internal/patch/change"
)

// WithSums returns a go.sum that has the given lines too, each where the go command would put it.
func WithSums(goSum []byte, sums []string) []byte {
	lines := slices.Collect(strings.Lines(string(change.LF(goSum))))
	missing := false
	for _, sum := range sums {
		if slices.ContainsFunc(lines, func(line string) bool { return strings.TrimSpace(line) == sum }) {
			continue
		}
		at := slices.IndexFunc(lines, func(line string) bool { return sortsBefore(sum, line) })
		if at < 0 {
			at = len(lines)
		}
		if at > 0 {
			lines[at-1] = strings.TrimSuffix(lines[at-1], "\n") + "\n"
		}
		lines, missing = slices.Insert(lines, at, sum+"\n"), true
	}
	if !missing {
		return goSum
	}
	return change.EndingsLike(goSum, []byte(strings.Join(lines, "")))
}

func sortsBefore(a, b string) bool {
	pair := []module.Version{summed(b), summed(a)}
	module.Sort(pair)
	return pair[0] != summed(b)
}

func summed(line string) module.Version {
	path, rest, _ := strings.Cut(line, " ")
	version, _, _ := strings.Cut(rest, " ")
	return module.Version{Path: path, Version: version}
}

// SumFile returns the name of the file beside the manifest that holds its checksums.
func (m *Manifest) SumFile() string {
	if m.workspace {
		return filepath.Base(m.Path) + ".sum"
	}
	return "go.sum"
}
