package leaderelection_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	knative "knative.dev/pkg/leaderelection"
)

func beDeploymentPod(t *testing.T) {
	bePod(t, 0, "STATEFUL_SERVICE_NAME", "STATEFUL_CONTROLLER_ORDINAL")
}

// elect runs a controller until it has every key, and returns the holders of its buckets' Leases by name.
func elect(ctx context.Context, t *testing.T, client kubernetes.Interface) map[string]string {
	r, stop := run(ctx, t)
	defer stop()
	eventually(t, "the controller has every key", r.hasLedAll)
	leases, err := client.CoordinationV1().Leases("ns").List(ctx, metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	holders := map[string]string{}
	for _, lease := range leases.Items {
		if !strings.HasPrefix(lease.Name, "everyshard-member-") {
			holders[lease.Name] = *lease.Spec.HolderIdentity
		}
	}
	return holders
}

func isOurs(holder string) bool { return strings.Contains(holder, "_everyshard1-") }

func TestLeasesHaveStocksNames(t *testing.T) {
	for name, edit := range map[string]func(*knative.ComponentConfig){
		"in lower case": func(cc *knative.ComponentConfig) { cc.Component = "Test" },
		"a mapped prefix": func(cc *knative.ComponentConfig) {
			cc.LeaseNamesPrefixMapping = map[string]string{"test.keys": "Old.Name"}
		},
		"an empty mapping": func(cc *knative.ComponentConfig) { cc.LeaseNamesPrefixMapping = map[string]string{"test.keys": ""} },
		"the program's own": func(cc *knative.ComponentConfig) {
			cc.LeaseName = func(i uint32) string { return fmt.Sprint("own-", 9-i) }
		},
		"the same for two": func(cc *knative.ComponentConfig) {
			cc.LeaseName = func(i uint32) string { return fmt.Sprint("own-", i/2) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			beDeploymentPod(t)
			cc := config(3)
			edit(&cc)
			stockClient, client := fake.NewClientset(), fake.NewClientset()
			want := elect(knative.WithDynamicLeaderElectorBuilder(t.Context(), stockClient, cc), t, stockClient)
			ctx, _ := install(t, client, cc)
			got := elect(ctx, t, client)
			if diff := cmp.Diff(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got))); diff != "" {
				t.Errorf("(-stock +ours):\n%s", diff)
			}
			if holders := slices.Collect(maps.Values(got)); !isOurs(holders[0]) {
				t.Errorf("stock elected: %q", holders)
			}
		})
	}
}

func TestProgramsThatElectForThemselvesStayStock(t *testing.T) {
	for name, choose := range map[string]func(*testing.T, kubernetes.Interface) context.Context{
		"an identity": func(t *testing.T, client kubernetes.Interface) context.Context {
			cc := config(2)
			cc.Identity = "10.0.0.7"
			ctx, _ := install(t, client, cc)
			return ctx
		},
		"the standard builder, set later": func(t *testing.T, client kubernetes.Interface) context.Context {
			ctx, _ := install(t, client, config(2))
			return knative.WithStandardLeaderElectorBuilder(ctx, client, config(2))
		},
	} {
		t.Run(name, func(t *testing.T) {
			beDeploymentPod(t)
			client := fake.NewClientset()
			if holders := slices.Collect(maps.Values(elect(choose(t, client), t, client))); len(holders) != 2 || slices.ContainsFunc(holders, isOurs) {
				t.Errorf("the holders are %q, want two of stock's", holders)
			}
		})
	}
}
