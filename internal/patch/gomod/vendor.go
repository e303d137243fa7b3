package gomod

import (
	"slices"
	"strings"

	"golang.org/x/mod/module"

	"github.com/everyshard/everyshard/internal/patch/change"
)

// A VendorList is the lines of vendor/modules.txt.
type VendorList []string

// ParseVendorList splits a modules.txt into lines.
func ParseVendorList(data []byte) VendorList {
	return strings.Split(strings.TrimSuffix(string(change.LF(data)), "\n"), "\n")
}

// Format returns the file, with the line endings of model.
func (l VendorList) Format(model []byte) []byte {
	return change.EndingsLike(model, []byte(strings.Join(l, "\n")+"\n"))
}

// IsWorkspace reports whether `go work vendor` made the list.
func (l VendorList) IsWorkspace() bool { return l[0] == "## workspace" }

// heading parses a line of the form "# path [version] [=> replacement]".
func heading(line string) (old module.Version, replacement string, ok bool) {
	line, ok = strings.CutPrefix(line, "# ")
	line, replacement, _ = strings.Cut(line, " => ")
	old.Path, old.Version, _ = strings.Cut(line, " ")
	return old, replacement, ok
}

// Entry is what the list says about a module.
type Entry struct {
	Version     string
	Replacement string
	// Go is the module's go line.
	Go string

	// The module's packages are the lines [start, end).
	start, end int
}

// Entry returns the entry of a module, and false if it is not vendored.
// A workspace lists each version that a member requires; the last is the one in use.
func (l VendorList) Entry(path string) (Entry, bool) {
	for i, line := range slices.Backward(l) {
		old, replacement, ok := heading(line)
		bare := i+1 == len(l) || strings.HasPrefix(l[i+1], "# ") // It only records a replace that is not in use.
		if !ok || old.Path != path || old.Version == "" || bare {
			continue
		}
		entry := Entry{Version: old.Version, Replacement: replacement, Go: "1.16", start: i + 1}
		for ; entry.start < len(l) && strings.HasPrefix(l[entry.start], "## "); entry.start++ {
			if _, version, ok := strings.Cut(l[entry.start], " go "); ok {
				entry.Go = version
			}
		}
		for entry.end = entry.start; entry.end < len(l) && !strings.HasPrefix(l[entry.end], "#"); {
			entry.end++
		}
		return entry, true
	}
	return Entry{}, false
}

// Agrees reports whether the entry has the version and the replacement that the build has for its module.
func (e Entry) Agrees(b Build, path string) bool {
	return e.Version == b.Pin(path) && e.Replacement == b.vendoredReplacement(module.Version{Path: path, Version: e.Version})
}

// WithPackages returns the list with the packages of a vendored module that
// are under prefix replaced by others.
func (l VendorList) WithPackages(path, prefix string, packages []string) VendorList {
	entry, _ := l.Entry(path)
	kept := slices.DeleteFunc(slices.Clone(l[entry.start:entry.end]), func(pkg string) bool { return strings.HasPrefix(pkg, prefix+"/") })
	return slices.Concat(l[:entry.start], slices.Sorted(slices.Values(append(kept, packages...))), l[entry.end:])
}

// WithReplacements returns the list with the replacements that the build has for a module.
func (l VendorList) WithReplacements(b Build, path string) VendorList {
	wildcard := "# " + path + " => " + b.vendoredReplacement(module.Version{Path: path})
	var next VendorList
	for _, line := range l {
		if old, _, ok := heading(line); ok && old.Path == path {
			line = strings.TrimSpace("# " + path + " " + old.Version)
			if to := b.vendoredReplacement(old); to != "" {
				line += " => " + to
			} else if old.Version == "" {
				continue
			}
		}
		next = append(next, line)
	}
	if !strings.HasSuffix(wildcard, " ") && !slices.Contains(next, wildcard) {
		next = append(next, wildcard)
	}
	return next
}
