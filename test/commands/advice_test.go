package commands

import (
	"regexp"
	"slices"
	"strings"

	"github.com/everyshard/everyshard/internal/cli/clitest"
	"github.com/everyshard/everyshard/internal/cli/report"
)

// printedCommands finds what status puts in parentheses for the operator to run.
var printedCommands = regexp.MustCompile(`\(((?:kubectl|everyshard) [^)]*)\)`)

// follow runs the first printed command that contains the given words, with those joined to it by &&.
func (s *site) follow(o clitest.Outcome, words string) {
	s.Helper()
	for _, printed := range printedCommands.FindAllStringSubmatch(o.Stdout, -1) {
		if !strings.Contains(printed[1], words) {
			continue
		}
		for command := range strings.SplitSeq(printed[1], " && ") {
			if !strings.Contains(command, "-n "+s.Namespace) {
				s.Fatalf("%q does not name the namespace", command)
			}
			// No printed argument has a space inside its quotes.
			program, line, _ := strings.Cut(strings.ReplaceAll(command, "'", ""), " ")
			if program == "kubectl" {
				s.kubectl("", line).Expect(s.T, 0)
			} else {
				s.everyshard(line).Expect(s.T, 0)
			}
		}
		return
	}
	s.Fatalf("no command with %q in %s", words, o)
}

func (s *site) expectNone(o clitest.Outcome, texts ...string) {
	s.Helper()
	for _, text := range texts {
		if o.Matches(o.Status, text) {
			s.Fatalf("want no %q in %s", text, o)
		}
	}
}

func (s *site) expectProblems(line, codes string) {
	s.Helper()
	if fleet := s.report(line); problemCodes(fleet) != codes {
		s.Fatalf("want the problems %q, got %+v", codes, fleet.Problems)
	}
}

// awaitNoNote waits until nothing is wrong, and no note has the text.
func (s *site) awaitNoNote(text string) {
	s.Helper()
	s.await("a status without "+text, func() bool {
		fleet := s.report("status ctl")
		return fleet.Verdict == report.Covered && !slices.ContainsFunc(fleet.Notes, func(note string) bool { return strings.Contains(note, text) })
	})
}
