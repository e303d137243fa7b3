// Package downstream is what the suites under test/downstream share: finding the user's
// builds, installing from their checkout, and judging a patched build beside a stock one.
package downstream

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/proxy"
	"github.com/everyshard/everyshard/test/internal/rig"
)

var rounds = flag.Int("rounds", 10, "how often to repeat each race")

// The images of the pods.
const (
	Stock   = "stock"
	Patched = "patched"
)

// Builds is what the variables PREFIX_CHECKOUT, PREFIX_PATCHED and PREFIX_STOCK name.
type Builds struct {
	Checkout string
	// Paths is indexed by image. Stock may be missing.
	Paths map[string]string
}

// Find skips the test unless the checkout and the patched build are named.
func Find(t *testing.T, prefix string) Builds {
	t.Helper()
	read := func(suffix string) string {
		path := os.Getenv(prefix + suffix)
		if _, err := os.Stat(path); path != "" && (err != nil || !filepath.IsAbs(path)) {
			t.Fatalf("%s%s is %q: set it to an absolute path that exists", prefix, suffix, path)
		}
		return path
	}
	b := Builds{read("_CHECKOUT"), map[string]string{Patched: read("_PATCHED")}}
	if b.Checkout == "" || b.Paths[Patched] == "" {
		t.Skipf("set %s_CHECKOUT and %[1]s_PATCHED to run the real controller: see docs/conformance.md", prefix)
	}
	if stock := read("_STOCK"); stock != "" {
		b.Paths[Stock] = stock
	}
	return b
}

// Each plays a scenario on each build, in parallel. What users would see go wrong fails the
// patched build, and is only printed for stock.
func (b Builds) Each(t *testing.T, play func(*Trial)) {
	t.Parallel()
	for image := range b.Paths {
		t.Run(image, func(t *testing.T) { try(t, image, play) })
	}
}

// Across plays a scenario that needs both builds, and judges it as the patched one's.
func (b Builds) Across(t *testing.T, play func(*Trial)) {
	if b.Paths[Stock] == "" {
		t.Skip("needs the stock build too")
	}
	try(t, Patched, play)
}

func try(t *testing.T, image string, play func(*Trial)) {
	t.Parallel()
	trial := &Trial{T: t, Image: image}
	play(trial)
	trial.mu.Lock()
	defer trial.mu.Unlock()
	fmt.Printf("%s: %d wrong results; %s\n", t.Name(), len(trial.wrong), strings.Join(trial.figures, "; "))
	report := t.Log
	if image == Patched {
		report = t.Error
	}
	for _, line := range trial.wrong[:min(len(trial.wrong), 5)] {
		report(line)
	}
}

// Trial is one scenario on one build.
type Trial struct {
	*testing.T
	Image string
	// These are set by Start.
	*rig.Run
	Proxy *proxy.Proxy

	mu             sync.Mutex
	wrong, figures []string
}

// Must ends the test on an error, which is no verdict on the build.
func (t *Trial) Must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Wrong notes something that a user would see go wrong.
func (t *Trial) Wrong(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.wrong = append(t.wrong, fmt.Sprintf(format, args...))
}

// Figure adds to the trial's line of results.
func (t *Trial) Figure(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.figures = append(t.figures, fmt.Sprintf(format, args...))
}

// Repeat plays the rounds of a race. It ends early after three that say they did not settle, since each has waited long.
func (t *Trial) Repeat(race func(round int) (settled bool)) {
	played := 0
	for unsettled := 0; played < *rounds && unsettled < 3; played++ {
		if !race(played) {
			unsettled++
		}
	}
	t.Figure("%d rounds", played)
}

// Within reports whether a condition comes true in time.
func (t *Trial) Within(timeout time.Duration, done func() bool) bool {
	return wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, timeout, true, func(context.Context) (bool, error) { return done(), nil }) == nil
}

// Need waits for a condition without which the scenario cannot go on.
func (t *Trial) Need(what string, done func() bool) {
	t.Helper()
	if !t.Within(rig.RolloutTimeout, done) {
		t.Fatalf("timed out waiting for %s\n%s", what, t.Journal.Tail())
	}
}

// RollOut changes the workload, and waits as `kubectl rollout status` does.
func (t *Trial) RollOut(changes ...rig.Change) {
	t.Helper()
	t.Must(t.Update(t.Context(), changes...))
	t.Need("the rollout", func() bool {
		done, err := t.RolledOut(t.Context())
		return err == nil && done
	})
}

// Processes returns those that are running, oldest first.
func (t *Trial) Processes() []*kubelet.Process {
	return slices.DeleteFunc(t.Kubelet.Processes(), func(p *kubelet.Process) bool {
		_, exited := p.Exit()
		return exited
	})
}

// AwaitReplacement waits until a process has ended, and the workload is whole again.
func (t *Trial) AwaitReplacement(p *kubelet.Process) {
	t.Helper()
	t.Need("the replacement of "+p.Pod, func() bool {
		exit, exited := p.Exit()
		return exited && slices.ContainsFunc(t.Processes(), func(next *kubelet.Process) bool {
			return next.Started.After(exit.Time) || next.Pod != p.Pod && t.Workload.Deployment
		})
	})
	t.RollOut()
}

// saveLogs writes what the pods printed, for `go test -artifacts` to keep.
func (t *Trial) saveLogs() {
	var text strings.Builder
	for _, line := range t.Journal.Lines(journal.Ever) {
		fmt.Fprintln(&text, line.Time.Format("15:04:05.000"), line.Process.Pod, line.Severity, line.Message)
	}
	t.Must(os.WriteFile(filepath.Join(t.ArtifactDir(), "pods.log"), []byte(text.String()), 0o600))
}
