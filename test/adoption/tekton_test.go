package adoption

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/patch/tekton"
	"github.com/everyshard/everyshard/test/conformance/controlplane"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// tektonCheckout returns a git repository with a stand-in for Tekton's resolvers, on the real
// knative.dev/pkg. With asksWhoLeads they are like those of v1.15, and otherwise like earlier ones.
func tektonCheckout(t *testing.T, asksWhoLeads bool) string {
	t.Helper()
	dir, fixture := t.TempDir(), filepath.Join(root, "internal/patch/tekton/testdata")
	run(t, root, "cp", "examples/checksum/go.mod", "examples/checksum/go.sum", dir)
	run(t, dir, "go", "mod", "edit", "-module="+tekton.Module)
	must(t, os.CopyFS(filepath.Join(dir, "cmd/resolvers"), os.DirFS(filepath.Join(fixture, "resolvers"))))
	source, err := os.ReadFile(filepath.Join(fixture, "framework/framework.go"))
	must(t, err)
	if asksWhoLeads {
		const parse = "cache.ParseObjectName(key)\n"
		source = []byte(strings.Replace(string(source), parse, parse+"if !r.IsLeaderFor(id.AsNamespacedName()) { return nil }\n", 1))
	}
	for _, framework := range tekton.Frameworks {
		must(t, os.MkdirAll(filepath.Join(dir, framework), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, framework, "framework.go"), source, 0o600))
	}
	run(t, dir, "git", "init", "--quiet")
	return dir
}

func TestTektonVendorPatchAppliesAgain(t *testing.T) {
	cli, dir := install(t, root), tektonCheckout(t, false)
	run(t, dir, "go", "mod", "vendor")
	commitAll(t, dir)

	diff := filepath.Join(t.TempDir(), "everyshard.patch")
	must(t, os.WriteFile(diff, []byte(run(t, dir, cli, "patch", "--diff")), 0o600))
	run(t, dir, "git", "apply", "--whitespace=error", diff)
	wantCheckToFail(t, cli, dir)
	run(t, dir, cli, "patch")
	commitAll(t, dir)

	// This is what Tekton's hack/update-deps.sh does.
	run(t, dir, "go", "mod", "vendor")
	wantCheckToFail(t, cli, dir)
	run(t, dir, "git", "apply", diff)
	wantUnchanged(t, dir)
	run(t, dir, cli, "patch", "--check")

	run(t, dir, cli, "patch", "--undo")
	run(t, dir, "git", "diff", "--exit-code", "--stat", "HEAD^")
}

func TestTektonLosesNoRequest(t *testing.T) {
	plane := controlplane.ForTest(t, controlplane.Options{})
	plane.RequireControllerManager(t)
	cli, images := install(t, root), map[string]string{}
	// The stock program is like v1.15. The patched one starts from neither check, so that both are the wrapper's.
	for image, dir := range map[string]string{"stock": tektonCheckout(t, true), "patched": tektonCheckout(t, false)} {
		if image == "patched" {
			run(t, dir, cli, "patch")
		}
		images[image] = filepath.Join(t.TempDir(), image)
		must(t, rig.Build(t.Context(), filepath.Join(dir, "cmd/resolvers"), images[image]))
	}

	t.Run("stock fails a backlog", func(t *testing.T) {
		r := newResolvers(t, plane, images, "backlog-stock", "stock")
		r.launchOnBacklog()
		r.wantWrongResolver()
	})

	t.Run("backlog, restart and scaling", func(t *testing.T) {
		r := newResolvers(t, plane, images, "backlog", "patched")
		r.launchOnBacklog()
		r.wantAllResolved()
		r.wantOnePodEach()

		r.requestThrough(rig.Restarted)
		r.wantAllResolved()

		run(t, ".", cli, "enable", r.run.Workload.Name, "--namespace", r.run.Workload.Namespace, "--kubeconfig", plane.Kubeconfig())
		for _, replicas := range []int{3, 4} {
			r.requestThrough(rig.WithReplicas(replicas))
			r.request(80)
			r.wantAllResolved()
		}
		r.wantNoWrongResolver()
	})

	t.Run("upgrade with stranded requests", func(t *testing.T) {
		r := newResolvers(t, plane, images, "upgrade", "stock")
		r.launch()
		r.strand(100)
		must(t, r.run.Update(t.Context(), func(set *appsv1.StatefulSet) { set.Spec.Template.Spec.Containers[0].Image = "patched" }))
		r.awaitRollout()
		r.wantAllResolved()
	})

	t.Run("disabled", func(t *testing.T) {
		r := newResolvers(t, plane, images, "disabled", "patched")
		r.run.Workload.Env = map[string]string{compat.EnvDisable: "true"}
		r.launchOnBacklog()
		r.wantWrongResolver()
		// Half the buckets have no pod, so their requests get an outcome only if nobody asks who leads.
		r.awaitOutcomes()
		leases, err := plane.Client().CoordinationV1().Leases("disabled").List(t.Context(), metav1.ListOptions{})
		must(t, err)
		if len(leases.Items) > 0 {
			t.Errorf("the pods share out buckets, through Lease %s", leases.Items[0].Name)
		}
	})
}
