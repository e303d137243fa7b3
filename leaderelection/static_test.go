package leaderelection_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	knative "knative.dev/pkg/leaderelection"

	"github.com/everyshard/everyshard/leaderelection"
)

// bePod sets the variables of a pod in StatefulSet mode, and NAME=VALUE pairs. A bare NAME is unset.
func bePod(t *testing.T, ordinal int, more ...string) {
	t.Helper()
	for _, pair := range append([]string{
		"KUBECONFIG", "KUBERNETES_SERVICE_HOST", // No test may find a real cluster.
		"SYSTEM_NAMESPACE=ns", "STATEFUL_SERVICE_NAME=svc", "STATEFUL_CONTROLLER_ORDINAL=ctrl-" + strconv.Itoa(ordinal),
	}, more...) {
		name, value, set := strings.Cut(pair, "=")
		if t.Setenv(name, value); !set {
			if err := os.Unsetenv(name); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func someKeys() []types.NamespacedName {
	keys := make([]types.NamespacedName, 400)
	for i := range keys {
		keys[i] = types.NamespacedName{Namespace: []string{"", "team-a", "team-b"}[i%3], Name: "run-" + strconv.Itoa(i)}
	}
	return keys
}

func TestWithoutACountTheResultIsStocks(t *testing.T) {
	for _, vars := range [][]string{
		nil, {"STATEFUL_SERVICE_NAME"}, {"STATEFUL_CONTROLLER_ORDINAL=ctrl-1 "}, {"STATEFUL_REPLICA_COUNT=two"},
		{"STATEFUL_REPLICA_COUNT=2", "EVERYSHARD_DISABLE=true"},
	} {
		for _, size := range [][2]int{{0, 0}, {1, 0}, {8, 3}, {2, 3}, {12, 2}} {
			t.Run(fmt.Sprint(vars, size), func(t *testing.T) {
				bePod(t, size[1], vars...)
				got, gotSet, gotErr := leaderelection.NewStatefulSetBucketAndSet(size[0])
				want, wantSet, wantErr := knative.NewStatefulSetBucketAndSet(size[0])
				if fmt.Sprint(gotErr) != fmt.Sprint(wantErr) {
					t.Fatalf("got error %v, stock's is %v", gotErr, wantErr)
				}
				if wantErr != nil {
					return
				}
				if diff := cmp.Diff(wantSet.BucketList(), gotSet.BucketList()); diff != "" || got.Name() != want.Name() {
					t.Fatalf("got %q, stock's is %q; the set (-stock +ours):\n%s", got.Name(), want.Name(), diff)
				}
				for _, key := range someKeys() {
					if got.Has(key) != want.Has(key) {
						t.Fatalf("Has(%s) differs from stock", key)
					}
				}
			})
		}
	}
}

// This follows Knative Serving's autoscaler, which calls twice and dials the owner's name.
func TestWithACountEveryKeyIsForwardedToThePodThatHasIt(t *testing.T) {
	for _, size := range [][2]int{{8, 4}, {10, 3}, {10, 1}, {4, 4}, {2, 4}, {16, 12}, {12, 12}} {
		buckets, replicas := size[0], size[1]
		t.Run(fmt.Sprint(buckets, " buckets on ", replicas), func(t *testing.T) {
			owners := map[types.NamespacedName]int{}
			for ordinal := range replicas {
				bePod(t, ordinal, "STATEFUL_REPLICA_COUNT="+strconv.Itoa(replicas))
				mine, set, err := leaderelection.NewStatefulSetBucketAndSet(buckets)
				if err != nil {
					t.Fatal(err)
				}
				local, _, err := leaderelection.NewStatefulSetBucketAndSet(len(set.BucketList()))
				if err != nil {
					t.Fatal(err)
				}
				if self := fmt.Sprintf("http://ctrl-%d.", ordinal); local.Name() != mine.Name() || !strings.HasPrefix(mine.Name(), self) {
					t.Fatalf("pod %d gets %q, then %q", ordinal, mine.Name(), local.Name())
				}
				for _, key := range someKeys() {
					if mine.Has(key) != (set.Owner(key.String()) == mine.Name()) {
						t.Fatalf("pod %d: Has(%s) contradicts the set", ordinal, key)
					}
					if mine.Has(key) {
						owners[key]++
					}
				}
			}
			for _, key := range someKeys() {
				if owners[key] != 1 {
					t.Fatalf("%s has %d owners", key, owners[key])
				}
			}
		})
	}
}

func TestWithACountAPodKeepsItsStockKeys(t *testing.T) {
	bePod(t, 2, "STATEFUL_REPLICA_COUNT=4")
	ours, _, err := leaderelection.NewStatefulSetBucketAndSet(8)
	stock, _, stockErr := knative.NewStatefulSetBucketAndSet(8)
	if err != nil || stockErr != nil {
		t.Fatal(err, stockErr)
	}
	for _, key := range someKeys() {
		if stock.Has(key) && !ours.Has(key) {
			t.Errorf("%s left its home", key)
		}
	}
}

func TestTooManyBucketsAreRefused(t *testing.T) {
	bePod(t, 0)
	if _, _, err := leaderelection.NewStatefulSetBucketAndSet(5000); err == nil || !strings.Contains(err.Error(), "1024") {
		t.Errorf("got %v, want the limit named", err)
	}
}
