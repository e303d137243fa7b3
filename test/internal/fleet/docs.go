package fleet

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/everyshard/everyshard/test/internal/rig"
)

// The manifests under docs/, tried as an operator would use them.

// Doc returns the text of a file under docs/.
func (f *Fleet) Doc(name string) string {
	f.Helper()
	checkout, err := rig.Checkout(f.Context())
	f.Must(err)
	text, err := os.ReadFile(filepath.Join(checkout, "docs", name))
	f.Must(err)
	return string(text)
}

// Apply is `kubectl apply` of a file under docs/, with the fleet's names for the example's.
func (f *Fleet) Apply(name string) {
	f.Helper()
	dir := f.TempDir()
	manifest := strings.NewReplacer("my-controller", f.Workload.Name, "my-namespace", f.Workload.Namespace).Replace(f.Doc(name))
	f.Must(os.WriteFile(filepath.Join(dir, name), []byte(manifest), 0o600))
	_, err := rig.Command(f.Context(), dir, f.Plane.Kubectl(), "--kubeconfig", f.Plane.Kubeconfig(), "--cache-dir", dir, "apply", "-f", name)
	f.Must(err)
}

// MetricOfAlert returns the metric that a rule of docs/alerts.yaml compares with zero.
func (f *Fleet) MetricOfAlert(alert string) string {
	f.Helper()
	rule := regexp.MustCompile(`alert: ` + alert + `\n +expr: (\w+) > 0\n`).FindStringSubmatch(f.Doc("alerts.yaml"))
	if rule == nil {
		f.Fatalf("docs/alerts.yaml has no alert %s of the form METRIC > 0", alert)
	}
	return rule[1]
}
