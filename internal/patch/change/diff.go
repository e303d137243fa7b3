package change

import (
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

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
		out.WriteString(udiff.Unified(from, to, string(file.Before.Data), string(file.After.Data)))
	}
	return out.String()
}

func gitMode(content Content) string {
	if content.Executable {
		return "100755"
	}
	return "100644"
}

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
