package layout

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var (
	// judgesMay matches what a judge may have and a state machine may not: Kubernetes' types, and times that it is given.
	judgesMay = regexp.MustCompile(`^(an import of (k8s\.io/(api/.*|apimachinery/pkg/(api/errors|apis/meta/v1|types|util/validation)|utils/ptr)|encoding/base64|path)|time\.(Time|UnixMicro)|fmt\.Sprint)$`)
	// kubernetesClock matches the calls by which Kubernetes' types read the clock.
	kubernetesClock = regexp.MustCompile(`v1\.Now\w*`)
)

func judgeImpurities(t *testing.T, text string) []string {
	t.Helper()
	return append(slices.DeleteFunc(impurities(t, text), judgesMay.MatchString), kubernetesClock.FindAllString(text, -1)...)
}

// A judge has no client, context, clock or I/O, and nor has any package of the command that it imports.
func TestJudgesArePure(t *testing.T) {
	packages := graph(t)
	var reached []string
	for pkg := range packages {
		if matches("internal/cli/judge/...", pkg) {
			reached = append(reached, pkg)
		}
	}
	if len(reached) == 0 {
		t.Fatal("no judge was found")
	}
	for i := 0; i < len(reached); i++ {
		for _, imported := range packages[reached[i]] {
			if matches("internal/cli/...", imported) && !slices.Contains(reached, imported) {
				reached = append(reached, imported)
			}
		}
		names, err := filepath.Glob(filepath.Join("..", "..", reached[i], "*.go"))
		if err != nil || len(names) == 0 {
			t.Fatalf("%s has no files: %v", reached[i], err)
		}
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
			text, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			for _, impurity := range judgeImpurities(t, string(text)) {
				t.Errorf("%s has %s", name, impurity)
			}
		}
	}
}

func TestJudgeImpuritiesAreFound(t *testing.T) {
	got := judgeImpurities(t, `package p
import ("context"; "net"; "k8s.io/client-go/rest"; corev1 "k8s.io/api/core/v1")
func f(t time.Time) { g(time.Since(t), metav1.Now()) }`)
	want := []string{"an import of context", "an import of net", "an import of k8s.io/client-go/rest", "time.Since", "v1.Now"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
