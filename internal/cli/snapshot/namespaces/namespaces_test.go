package namespaces

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestMatch(t *testing.T) {
	long := strings.Repeat("a", 63)
	names := []string{"team-a", "team-b", "kube-system", "my-kube-x", long}
	for pattern, want := range map[string][]string{
		"*":                        names,
		"team":                     nil,
		"team-?":                   {"team-a", "team-b"},
		"team-[!a]":                {"team-b"},
		"team-[a-a]":               {"team-a"},
		"{team-a,kube-*}":          {"team-a", "kube-system"},
		"team.a":                   nil,
		"/kube/":                   {"kube-system", "my-kube-x"},
		"/^(?!kube-).*$/":          {"team-a", "team-b", "my-kube-x", long},
		"/^((?!kube|team-b).)*$/":  {"team-a", long},
		`/(?<=-)kube\b/`:           {"my-kube-x"},
		`/^team-.(?<!a)\Z/`:        {"team-b"},
		"/(?i)^(?=TEAM)(?#x).{6}/": {"team-a", "team-b"},
		"/^[(?!]|^a{63}$/":         {long},
		"/^(a*)*(a|aa)*b$/":        nil,
	} {
		patterns := Parse([]string{pattern})
		var got []string
		for _, name := range names {
			if patterns.Match(name) {
				got = append(got, name)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" || len(patterns.Unread) > 0 {
			t.Errorf("%s, with %q unread (-want +got):\n%s", pattern, patterns.Unread, diff)
		}
	}
}

func TestPatternsThatCannotBeRead(t *testing.T) {
	unread := []string{`/(a)\1/`, "/(?>a)/", "/(/"}
	if patterns := Parse(append(unread, "a")); !slices.Equal(patterns.Unread, unread) || !patterns.Match("a") {
		t.Errorf("got %q unread, and a match of the rest: %t", patterns.Unread, patterns.Match("a"))
	}
}

func FuzzAgreesWithGoWhereGoCanReadIt(f *testing.F) {
	f.Add(`^(team|t.*)-[^a]+\b`, "team-b")
	f.Fuzz(func(t *testing.T, expression, name string) {
		Parse([]string{expression}).Match(name)
		got := Parse([]string{"/" + expression + "/"}).Match(name)
		// .NET has no \Q, and names that begin with an underscore stand for lookarounds.
		if re, err := regexp.Compile(expression); err == nil && len(validation.IsDNS1123Label(name)) == 0 && !strings.Contains(expression, `\Q`) && !strings.Contains(expression, "<_") && got != re.MatchString(name) {
			t.Errorf("%q on %q: got %t", expression, name, got)
		}
	})
}
