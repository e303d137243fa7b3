package change

import (
	"fmt"
	"slices"
	"strings"
)

const contextLines = 3

// Diff returns the changes, which must be to text files, in the format of `git diff`.
func (s Set) Diff() string {
	var out strings.Builder
	for _, file := range s {
		from, to := quote("a/"+file.Path), quote("b/"+file.Path)
		fmt.Fprintf(&out, "diff --git %s %s\n", from, to)
		switch {
		case !file.Before.Exists:
			fmt.Fprintf(&out, "new file mode %s\n", gitMode(file.After))
			from = "/dev/null"
		case !file.After.Exists:
			fmt.Fprintf(&out, "deleted file mode %s\n", gitMode(file.Before))
			to = "/dev/null"
		}
		if script := editScript(lines(file.Before), lines(file.After)); len(script) > 0 {
			fmt.Fprintf(&out, "--- %s\n+++ %s\n", from, to)
			writeHunks(&out, script)
		}
	}
	return out.String()
}

func gitMode(content Content) string {
	if content.Executable {
		return "100755"
	}
	return "100644"
}

func lines(content Content) []string { return slices.Collect(strings.Lines(string(content.Data))) }

// quote returns path as git reads it: in C notation, unless every byte is plain.
func quote(path string) string {
	var escaped strings.Builder
	for _, b := range []byte(path) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			fmt.Fprintf(&escaped, `\%03o`, b)
		} else {
			escaped.WriteByte(b)
		}
	}
	if escaped.String() == path && !strings.Contains(path, " ") {
		return path
	}
	return `"` + escaped.String() + `"`
}

// writeHunks prints each run of edits with the lines around it, joining runs whose surroundings touch.
func writeHunks(out *strings.Builder, script []edit) {
	shown := make([]bool, len(script))
	for i, e := range script {
		if e.op != keep {
			for j := max(0, i-contextLines); j <= min(len(script)-1, i+contextLines); j++ {
				shown[j] = true
			}
		}
	}
	var oldLine, newLine int
	for start, end := 0, 0; start < len(script); start = end {
		oldStart, newStart := oldLine, newLine
		for ; end < len(script) && shown[end] == shown[start]; end++ {
			if script[end].op != insert {
				oldLine++
			}
			if script[end].op != remove {
				newLine++
			}
		}
		if !shown[start] {
			continue
		}
		fmt.Fprintf(out, "@@ -%s +%s @@\n", span(oldStart, oldLine), span(newStart, newLine))
		for _, e := range script[start:end] {
			fmt.Fprintf(out, "%c%s", e.op, e.line)
			if !strings.HasSuffix(e.line, "\n") {
				out.WriteString("\n\\ No newline at end of file\n")
			}
		}
	}
}

// span formats the lines [start, end), counted from zero, for a hunk header.
func span(start, end int) string {
	if start == end {
		return fmt.Sprintf("%d,0", start)
	}
	return fmt.Sprintf("%d,%d", start+1, end-start)
}
