package traces

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// script plays the lines of one file.
type script struct {
	transcript
	commands map[string]command
	// placeholders has a test for each word in capitals that a usage may have.
	placeholders map[string]func(word string) bool
	// settle lets the processes react to a line, and summarize prints who runs what.
	settle, summarize func()
}

// command is run only with arguments that fit its usage, such as "start NEW-NAME [buckets=COUNT] [failover]".
type command struct {
	usage string
	run   func(arguments) error
}

// arguments are the words that follow a command's name.
type arguments struct {
	words   []string
	options map[string]string
}

func (a arguments) has(option string) bool {
	_, found := a.options[option]
	return found
}

func (a arguments) number(option string, otherwise int) int {
	if n, err := strconv.Atoi(a.options[option]); err == nil {
		return n
	}
	return otherwise
}

// duration converts a word that fits DURATION, and gives 0 for an option that was left out.
func duration(word string) time.Duration {
	d, _ := time.ParseDuration(word)
	return d
}

func newScript() *script {
	return &script{commands: map[string]command{}, placeholders: map[string]func(string) bool{
		"WORD":     regexp.MustCompile(`^[a-z0-9-]+$`).MatchString,
		"NUMBER":   regexp.MustCompile(`^[0-9]{1,2}$`).MatchString,
		"COUNT":    regexp.MustCompile(`^[1-9][0-9]?$`).MatchString,
		"DURATION": func(word string) bool { return duration(word) > 0 },
	}}
}

func (s *script) defineFallible(usage string, run func(arguments) error) {
	s.commands[strings.Fields(usage)[0]] = command{usage, run}
}

func (s *script) define(usage string, run func(arguments)) {
	s.defineFallible(usage, func(a arguments) error {
		run(a)
		return nil
	})
}

// play returns the text with its indented lines replaced by the decisions that come out.
func (s *script) play(path, text string) (string, error) {
	for i, line := range strings.Split(strings.TrimSuffix(text, "\n"), "\n") {
		if strings.HasPrefix(line, " ") {
			continue
		}
		s.text.WriteString(line + "\n")
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		if err := s.playLine(line); err != nil {
			return "", fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
	}
	return s.text.String(), nil
}

func (s *script) playLine(line string) error {
	line, s.quiet = strings.CutPrefix(line, "given ")
	line, s.verbose = strings.CutPrefix(line, "verbose ")
	for text := range strings.SplitSeq(line, ";") {
		if err := s.run(strings.TrimSpace(text)); err != nil {
			return err
		}
	}
	s.settle()
	if s.quiet {
		s.quiet, s.origin = false, s.now
		s.summarize()
	}
	return nil
}

func (s *script) run(text string) error {
	name, rest, _ := strings.Cut(text, " ")
	c, known := s.commands[name]
	if !known {
		return fmt.Errorf("got %q, want one of %s", text, strings.Join(slices.Sorted(maps.Keys(s.commands)), ", "))
	}
	a, ok := s.parse(strings.Fields(c.usage)[1:], strings.Fields(rest))
	if !ok {
		return fmt.Errorf("got %q, want %s", text, c.usage)
	}
	return c.run(a)
}

// parse reports whether the words are the usage's required ones, followed by any of its options.
func (s *script) parse(usage, words []string) (a arguments, ok bool) {
	a.options = map[string]string{}
	patterns := map[string]string{}
	for _, part := range usage {
		switch {
		case strings.HasPrefix(part, "["):
			option, pattern, _ := strings.Cut(strings.Trim(part, "[]"), "=")
			patterns[option] = pattern
		case len(words) > 0 && s.fits(part, words[0]):
			a.words, words = append(a.words, words[0]), words[1:]
		default:
			return a, false
		}
	}
	for _, word := range words {
		option, value, _ := strings.Cut(word, "=")
		if pattern, known := patterns[option]; !known || !s.fits(pattern, value) {
			return a, false
		}
		a.options[option] = value
	}
	return a, true
}

func (s *script) fits(pattern, word string) bool {
	if test, isPlaceholder := s.placeholders[pattern]; isPlaceholder {
		return test(word)
	}
	return slices.Contains(strings.Split(pattern, "|"), word)
}

// transcript is the clock, and the text that has come out so far.
type transcript struct {
	text strings.Builder
	// origin is the time that is printed as 0s.
	now, origin    time.Duration
	quiet, verbose bool
}

func (t *transcript) print(process, decision string) {
	if !t.quiet {
		fmt.Fprintf(&t.text, "  %7s  %s  %s\n", seconds(t.now-t.origin), process, decision)
	}
}

func seconds(d time.Duration) string {
	return strconv.FormatFloat(float64(d.Round(100*time.Millisecond).Milliseconds())/1000, 'f', -1, 64) + "s"
}
