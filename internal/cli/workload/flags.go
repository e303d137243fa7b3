package workload

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Flag is each use of one flag on a container's command line, in order.
type Flag []flagUse

type flagUse struct {
	value string
	// joined means that the value came after "=". Otherwise it is the next word, which a boolean flag does not take.
	joined bool
}

// Values returns the value of each use.
func (f Flag) Values() (values []string) {
	for _, use := range f {
		values = append(values, use.value)
	}
	return values
}

// Last returns the value of the last use, or "".
func (f Flag) Last() string {
	if len(f) == 0 {
		return ""
	}
	return f[len(f)-1].value
}

// IsOn reports whether the last use turns a boolean flag on.
func (f Flag) IsOn() bool {
	on, _ := strconv.ParseBool(f.Last())
	return on || len(f) > 0 && !f[len(f)-1].joined
}

// GoFlag reads a flag as package flag does, which Knative's programs use. It stops at the first word that is no flag.
func (e *Env) GoFlag(name string) Flag { return findFlag(e.commandLine(name), name, true) }

// PosixFlag reads a flag as package pflag does, which Argo CD uses. A flag has two dashes, and may follow other words.
func (e *Env) PosixFlag(name string) Flag { return findFlag(e.commandLine(name), name, false) }

// Setting returns the value of one of Argo CD's flags, or else of the variable that gives its default.
func (e *Env) Setting(flag, variable string) string {
	if given := e.PosixFlag(flag); len(given) > 0 {
		return given.Last()
	}
	return e.Get(variable)
}

const disableHAFlag = "disable-ha"

// DisablesHA reports whether the command line turns Knative's leader election off.
func (e *Env) DisablesHA() bool { return e.GoFlag(disableHAFlag).IsOn() }

// findFlag does not know the program's other flags, so it takes the word after each for its value.
func findFlag(words []string, wanted string, goStyle bool) (found Flag) {
	isFlag := func(i int) bool { return len(words[i]) > 1 && words[i][0] == '-' }
	begun := false
	for i := 0; i < len(words); i++ {
		word, plainNext := words[i], i+1 < len(words) && !isFlag(i+1)
		switch {
		case word == "--" && plainNext && (!begun || slices.Contains(initPrograms, path.Base(words[0]))):
			// The program comes next, and what came before was its wrapper's.
			found, begun = nil, false
		case word == "--", goStyle && begun && !isFlag(i):
			return found
		case isFlag(i) && (goStyle || word[1] == '-'):
			name, value, joined := strings.Cut(strings.TrimPrefix(word[1:], "-"), "=")
			if begun = true; !joined && plainNext && name != disableHAFlag {
				i++
				value = words[i]
			}
			if name == wanted {
				found = append(found, flagUse{value, joined})
			}
		}
	}
	return found
}

var (
	initPrograms = []string{"tini", "dumb-init"}
	shells       = []string{"sh", "bash", "ash", "dash"}
	// scriptOption matches the option by which a shell is given a script, such as -c or -ec.
	scriptOption = regexp.MustCompile(`^-[a-z]*c[a-z]*$`)
	// shellWord matches a word of a script, or a comment. shellPart matches each part of a word that the shell changes.
	shellWord     = regexp.MustCompile(`#.*|(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\;&|])+`)
	shellVariable = regexp.MustCompile(`\$(?:(\w+)|\{(\w+)(?::-([^}]*))?\})`)
	shellPart     = regexp.MustCompile(`'[^']*'|"(?:\\.|[^"\\])*"|\\.|` + shellVariable.String())
)

// commandLine returns the container's words as its program gets them. Where a shell runs a script, they are the script's
// words from its last "exec" on. Only the words that can bear on the flag are expanded, since others may refer to Secrets.
func (e *Env) commandLine(flag string) (line []string) {
	matters := func(word string) bool {
		previous := ""
		if len(line) > 0 && !strings.Contains(line[len(line)-1], "=") {
			previous = strings.Trim(line[len(line)-1], `"'`)
		}
		mayBeFlag := strings.HasPrefix(strings.TrimPrefix(word, `"`), "$") && !strings.HasPrefix(previous, "-")
		return mayBeFlag || strings.Contains(word, "-"+flag) || strings.HasSuffix(previous, "-"+flag)
	}
	add := func(words ...string) {
		for _, word := range words {
			if matters(word) {
				word = e.Expand(word)
			}
			line = append(line, word)
		}
	}

	words := slices.Concat(e.container.Command, e.container.Args)
	shell := slices.IndexFunc(words, func(word string) bool { return slices.Contains(shells, path.Base(word)) })
	script := slices.IndexFunc(words, scriptOption.MatchString) + 1
	if shell < 0 || script <= shell || script == len(words) {
		add(words...)
		return line
	}
	for _, word := range shellWord.FindAllString(strings.ReplaceAll(words[script], "\\\n", ""), -1) {
		switch {
		case word == "exec":
			line = nil
		case word[0] == '#':
		case strings.Trim(word, `"`) == "$@":
			// The word after the script is its $0.
			add(words[min(script+2, len(words)):]...)
		case !matters(word):
			line = append(line, strings.Trim(word, `"'`))
		case word[0] == '$':
			line = append(line, strings.Fields(e.expandShellWord(word))...)
		default:
			line = append(line, e.expandShellWord(word))
		}
	}
	return line
}

func (e *Env) expandShellWord(word string) string {
	variable := func(reference string) string {
		parts := shellVariable.FindStringSubmatch(reference)
		return cmp.Or(e.Get(parts[1]+parts[2]), parts[3])
	}
	return shellPart.ReplaceAllStringFunc(e.Expand(word), func(part string) string {
		switch part[0] {
		case '\\':
			return part[1:]
		case '\'':
			return part[1 : len(part)-1]
		case '"':
			return shellVariable.ReplaceAllStringFunc(part[1:len(part)-1], variable)
		}
		return variable(part)
	})
}
