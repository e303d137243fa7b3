// Package namespaces matches a namespace against Argo CD's patterns for the namespaces of Applications.
//
// A pattern is a glob, or a regular expression between slashes in the dialect of .NET. Go's dialect lacks the
// lookarounds by which people exclude namespaces, so this package has Go parse the rest, and does the matching itself.
// A pattern with a backreference, an atomic group or a condition is not supported.
package namespaces

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Patterns is a list of patterns.
type Patterns struct {
	// Texts are the patterns as written, and Unread those of them that are malformed, or that use more of .NET's dialect.
	Texts, Unread []string
	parsed        []*syntax.Regexp
}

// Parse reads a list of patterns.
func Parse(texts []string) Patterns {
	p := Patterns{Texts: texts}
	for _, text := range texts {
		expression := fromGlob(text)
		if len(text) > 1 && text[0] == '/' && text[len(text)-1] == '/' {
			expression = dotNetSyntax.ReplaceAllStringFunc(text[1:len(text)-1], toGoSyntax)
		}
		if parsed, err := syntax.Parse(expression, syntax.Perl); err == nil {
			p.parsed = append(p.parsed, parsed.Simplify())
		} else {
			p.Unread = append(p.Unread, text)
		}
	}
	return p
}

// Match reports whether any pattern matches the namespace.
func (p Patterns) Match(namespace string) bool {
	if len(namespace) > validation.DNS1123LabelMaxLength {
		return false
	}
	m := matcher{namespace, map[attempt]positions{}}
	return slices.ContainsFunc(p.parsed, func(re *syntax.Regexp) bool { return m.ends(re, m.everywhere()) != 0 })
}

// A lookaround is parsed as a group with one of these names.
const ahead, notAhead, behind, notBehind = "_ahead", "_notAhead", "_behind", "_notBehind"

var (
	// dotNetSyntax matches what Go spells otherwise, and the escapes and classes within which nothing is to be changed.
	dotNetSyntax = regexp.MustCompile(`\\.|\[\^?\]?(?:\\.|[^\]])*\]|\(\?<?[=!]|\(\?#[^)]*\)`)
	globSyntax   = regexp.MustCompile(`(?s)\\.|\[[^\]]*\]|.`)
)

func toGoSyntax(part string) string {
	switch group := map[string]string{"(?=": ahead, "(?!": notAhead, "(?<=": behind, "(?<!": notBehind}[part]; {
	case group != "":
		return "(?P<" + group + ">"
	case strings.HasPrefix(part, "(?#"):
		return ""
	case part == `\Z`:
		return `\z`
	}
	return part
}

// fromGlob returns the regular expression for a glob, which may have *, ?, [a-c], [!a-c] and {a,b}.
func fromGlob(glob string) string {
	depth := 0
	return "^" + globSyntax.ReplaceAllStringFunc(glob, func(part string) string {
		switch {
		case part == "*":
			return ".*"
		case part == "?":
			return "."
		case part == "{":
			depth++
			return "(?:"
		case part == "," && depth > 0:
			return "|"
		case part == "}" && depth > 0:
			depth--
			return ")"
		case strings.HasPrefix(part, "[!"):
			return "[^" + regexp.QuoteMeta(part[2:len(part)-1]) + "]"
		case len(part) > 1 && part[0] == '[':
			return "[" + regexp.QuoteMeta(part[1:len(part)-1]) + "]"
		}
		return regexp.QuoteMeta(strings.TrimPrefix(part, `\`))
	}) + "$"
}

// positions has a bit for each place in a name, before or after a character. A namespace's 63 characters make 64 places.
type positions uint64

type attempt struct {
	re *syntax.Regexp
	at int
}

// matcher matches one name. It remembers each attempt, so no pattern takes more than polynomial time.
type matcher struct {
	name  string
	known map[attempt]positions
}

func (m matcher) everywhere() positions { return ^positions(0) >> (63 - len(m.name)) }

// ends returns where a match can end that begins at one of the given places.
func (m matcher) ends(re *syntax.Regexp, starts positions) (ends positions) {
	for at := range len(m.name) + 1 {
		if starts&(1<<at) == 0 {
			continue
		}
		if _, done := m.known[attempt{re, at}]; !done {
			m.known[attempt{re, at}] = m.endsFrom(re, at)
		}
		ends |= m.known[attempt{re, at}]
	}
	return ends
}

func (m matcher) endsFrom(re *syntax.Regexp, at int) (ends positions) {
	here, rest := positions(1)<<at, m.name[at:]
	advanceIf := func(matches bool, length int) positions {
		if matches {
			return here << length
		}
		return 0
	}
	switch re.Op {
	case syntax.OpLiteral:
		literal := string(re.Rune)
		if re.Flags&syntax.FoldCase != 0 {
			literal = strings.Map(unicode.ToLower, literal) // A namespace has no capitals.
		}
		return advanceIf(strings.HasPrefix(rest, literal), len(literal))
	case syntax.OpCharClass:
		for bounds := range slices.Chunk(re.Rune, 2) {
			ends |= advanceIf(rest != "" && bounds[0] <= rune(rest[0]) && rune(rest[0]) <= bounds[1], 1)
		}
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return advanceIf(rest != "", 1)
	case syntax.OpEmptyMatch:
		return here
	case syntax.OpBeginLine, syntax.OpBeginText:
		return advanceIf(at == 0, 0)
	case syntax.OpEndLine, syntax.OpEndText:
		return advanceIf(rest == "", 0)
	case syntax.OpWordBoundary, syntax.OpNoWordBoundary:
		before, after := at > 0 && syntax.IsWordChar(rune(m.name[at-1])), rest != "" && syntax.IsWordChar(rune(rest[0]))
		return advanceIf((before != after) == (re.Op == syntax.OpWordBoundary), 0)
	case syntax.OpCapture:
		switch re.Name {
		case ahead, notAhead:
			return advanceIf((m.ends(re.Sub[0], here) != 0) == (re.Name == ahead), 0)
		case behind, notBehind:
			return advanceIf((m.ends(re.Sub[0], m.everywhere())&here != 0) == (re.Name == behind), 0)
		}
		return m.ends(re.Sub[0], here)
	case syntax.OpQuest:
		return here | m.ends(re.Sub[0], here)
	case syntax.OpStar, syntax.OpPlus:
		for next := m.ends(re.Sub[0], here); next&^ends != 0; next = m.ends(re.Sub[0], ends) {
			ends |= next
		}
		return ends | advanceIf(re.Op == syntax.OpStar, 0)
	case syntax.OpConcat:
		ends = here
		for _, part := range re.Sub {
			ends = m.ends(part, ends)
		}
	case syntax.OpAlternate:
		for _, part := range re.Sub {
			ends |= m.ends(part, here)
		}
	}
	return ends
}
