package workload

import (
	"flag"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
)

func running(words ...string) *Env {
	env := envOf(corev1.EnvVar{Name: "M", Value: "ring"}, corev1.EnvVar{Name: "EXTRA", Value: "--method=a --method b"},
		corev1.EnvVar{Name: "UNKNOWN", ValueFrom: &corev1.EnvVarSource{ResourceFieldRef: &corev1.ResourceFieldSelector{}}})
	env.container.Args = words
	return env
}

func TestFlagsBehindVariablesAndWrappers(t *testing.T) {
	for want, lines := range map[string][][]string{
		"ring": {
			{"ctl", "--method=$(M)"}, {"ctl", "--method", "$(M)"}, {"/usr/bin/tini", "-s", "--", "ctl", "--method=ring"},
			{"ctl", "--cpus", "$(UNKNOWN)", "--memory=$(UNKNOWN)", "--method=ring"},
			{"sh", "-c", `ctl --method "$M"`}, {"/bin/bash", "-ec", "setup --method=no\nexec ctl \\\n  --method=${M} # --method=no"},
			{"sh", "-c", `ctl --method=${NONE:-ring};`}, {"sh", "-c", `exec ctl "$@"`, "--", "--method=$(M)"},
		},
		"a b": {{"sh", "-c", "ctl $EXTRA"}},
		"$M":  {{"ctl", "--method=$M"}, {"sh", "-c", `ctl '--method=$M'`}},
		"":    {{"ctl", "--", "--method=ring"}, {"ctl", "--methods=ring"}, {"ctl", "--note=see --method ring"}, {"sh", "-c", "ctl", "--method=ring"}},
	} {
		for _, line := range lines {
			env := running(line...)
			for _, found := range []Flag{env.PosixFlag("method"), env.GoFlag("method")} {
				if got := strings.Join(found.Values(), " "); got != want || env.Err() != nil {
					t.Errorf("%q gives %q, %v; want %q", line, got, env.Err(), want)
				}
			}
		}
	}
}

// Every line of up to four of these words, but for those that the real parser refuses or that leave a flag's kind in doubt.
func TestFlagsAgreeWithTheRealParsers(t *testing.T) {
	words := []string{"-disable-ha", "--disable-ha", "--disable-ha=false", "--disable-ha=T", "--scope", "--scope=a", "-scope=b", "--other=1", "false", "--"}
	lines := [][]string{nil}
	for i := 0; len(lines[i]) < 4; i++ {
		for _, word := range words {
			lines = append(lines, append(slices.Clone(lines[i]), word))
		}
	}
	type settings struct {
		Off   bool
		Scope string
	}
	for _, line := range lines {
		// A word before the first flag is taken for the program's name, and "--" before a word for a wrapper's.
		if text := " " + strings.Join(line, " "); strings.Contains(text, " --scope -") || strings.HasPrefix(text, " false") || strings.Contains(text, " -- false") {
			continue
		}
		env := running(line...)
		var want settings
		goFlags := flag.NewFlagSet("", flag.ContinueOnError)
		goFlags.SetOutput(io.Discard)
		goFlags.BoolVar(&want.Off, "disable-ha", false, "")
		goFlags.StringVar(&want.Scope, "scope", "", "")
		goFlags.String("other", "", "")
		if goFlags.Parse(line) == nil {
			if diff := cmp.Diff(want, settings{env.DisablesHA(), env.GoFlag("scope").Last()}); diff != "" {
				t.Errorf("flag, %q (-want +got):\n%s", line, diff)
			}
		}

		want = settings{}
		posixFlags := pflag.NewFlagSet("", pflag.ContinueOnError)
		posixFlags.SetOutput(io.Discard)
		posixFlags.AddGoFlagSet(goFlags)
		if posixFlags.Parse(line) == nil {
			if diff := cmp.Diff(want, settings{env.PosixFlag("disable-ha").IsOn(), env.PosixFlag("scope").Last()}); diff != "" {
				t.Errorf("pflag, %q (-want +got):\n%s", line, diff)
			}
		}
	}
}

func FuzzQuotedValueInAScript(f *testing.F) {
	f.Add(`a "b" \ ${M} #;`)
	f.Fuzz(func(t *testing.T, text string) {
		running("sh", "-c", text).GoFlag("method")
		if strings.Contains(text, "'") || strings.Contains(text, "$(") || strings.Contains(text, "$$") || strings.Contains(text, "\\\n") {
			return
		}
		if got := running("sh", "-c", "ctl --method='"+text+"'").PosixFlag("method").Last(); got != text {
			t.Errorf("got %q, want %q", got, text)
		}
	})
}
