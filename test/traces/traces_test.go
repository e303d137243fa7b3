package traces

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var rewrite = flag.Bool("rewrite", false, "replace the decisions in testdata with those that come out now")

func TestStatefulSet(t *testing.T) { checkFolder(t, "statefulset", newStatefulSet) }
func TestDeployment(t *testing.T)  { checkFolder(t, "deployment", newDeployment) }
func TestFence(t *testing.T)       { checkFolder(t, "fence", newFence) }

func checkFolder(t *testing.T, folder string, newScript func() *script) {
	paths, err := filepath.Glob(filepath.Join("testdata", folder, "*.txt"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no trace in testdata/%s: %v", folder, err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			got, err := newScript().play(path, string(want))
			if err != nil {
				t.Fatal(err)
			}
			if *rewrite {
				if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(strings.Split(string(want), "\n"), strings.Split(got, "\n")); diff != "" {
				t.Errorf("%s (-want +got):\n%s\nIf the change is meant, run go test ./test/traces -rewrite", path, diff)
			}
		})
	}
}

func TestMalformedCommandIsExplained(t *testing.T) {
	for _, test := range []struct{ text, want string }{
		{"sleep 10s", `rule.txt:1: got "sleep 10s", want one of await-heartbeat, busy, `},
		{"# A rule.\n\nwait soon", `rule.txt:3: got "wait soon", want wait DURATION`},
		{"wait", `rule.txt:1: got "wait", want wait DURATION`},
		{"show;", `rule.txt:1: got "", want one of `},
		{"start a; stop b", `rule.txt:1: got "stop b", want stop PROCESS`},
		{"start a\nkill a\nthaw a", `rule.txt:3: got "thaw a", want thaw PROCESS`},
		{"start a\nstart a", `rule.txt:2: got "start a", want start NEW-NAME [`},
		{"start a bukets=2", `rule.txt:1: got "start a bukets=2", want start NEW-NAME [buckets=COUNT] `},
		{"start a buckets=0", `rule.txt:1: got "start a buckets=0", want start NEW-NAME [buckets=COUNT] `},
		{"start a; hold a writes", `rule.txt:1: got "hold a writes", want hold PROCESS requests|answers|watch`},
		{"start a\nbusy a 7-of-2", `rule.txt:2: a is not running 7-of-2`},
		{"start a\nfinish a 0-of-2", `rule.txt:2: a has no task in 0-of-2`},
		{"delete 0-of-2", `rule.txt:1: got "delete 0-of-2", want delete LEASE`},
		{"start a\nrestore 0-of-2", `rule.txt:2: 0-of-2 has not been saved`},
		{"start a; cut a; await-heartbeat a", `rule.txt:1: a wrote no heartbeat in 1m0s`},
	} {
		if _, err := newDeployment().play("rule.txt", test.text); err == nil || !strings.HasPrefix(err.Error(), test.want) {
			t.Errorf("%q: got the error %v, want %s", test.text, err, test.want)
		}
	}
}
