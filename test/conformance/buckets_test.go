package conformance_test

import (
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"knative.dev/pkg/hash"
	knative "knative.dev/pkg/leaderelection"
	"knative.dev/pkg/reconciler"

	"github.com/everyshard/everyshard/leaderelection"
	"github.com/everyshard/everyshard/test/conformance"
)

type predicate func(types.NamespacedName) bool

func (predicate) Name() string                        { return "predicate" }
func (p predicate) Has(key types.NamespacedName) bool { return p(key) }

// byBucket gives a pod the keys of those of stock's buckets that it holds.
func byBucket(holds func(pod conformance.Pod, bucket int) bool) conformance.BucketConstructor {
	return func(pod conformance.Pod) (reconciler.Bucket, error) {
		names := sets.New[string]()
		for i := range pod.Buckets {
			names.Insert(pod.BucketName(i))
		}
		set := hash.NewBucketSet(names)
		sorted := set.BucketList()
		return predicate(func(key types.NamespacedName) bool {
			return holds(pod, slices.Index(sorted, set.Owner(key.String())))
		}), nil
	}
}

func TestBrokenBuckets(t *testing.T) {
	for requirement, test := range map[conformance.Requirement]struct {
		holds func(pod conformance.Pod, bucket int) bool
		want  []string
	}{
		conformance.Coverage: {
			func(pod conformance.Pod, bucket int) bool { return bucket == pod.Ordinal },
			[]string{"coverage fails with 2 buckets, 1 replica: no owner", `"one pod"`, `"no pod"`},
		},
		conformance.Exclusivity: {
			func(pod conformance.Pod, bucket int) bool { return bucket == pod.Ordinal%pod.Buckets },
			[]string{"exclusivity fails with 1 bucket, 2 replicas", `"pods [0 1]"`},
		},
		conformance.Balance: {
			func(pod conformance.Pod, bucket int) bool { return min(bucket, pod.Replicas-1) == pod.Ordinal },
			[]string{"balance fails with 4 buckets, 2 replicas: pod 1 has too many", `"at most 1190"`},
		},
		conformance.StockAgreement: {
			func(pod conformance.Pod, bucket int) bool { return (bucket+1)%pod.Replicas == pod.Ordinal },
			[]string{"agreement with stock fails with 2 buckets, 2 replicas: the owners differ for 2000 of 2000 keys"},
		},
		conformance.Movement: {
			func(pod conformance.Pod, bucket int) bool { return bucket%pod.Replicas == pod.Ordinal },
			[]string{"movement on scaling fails with 5 buckets, 2 replicas, scaled to 3"},
		},
	} {
		t.Run(string(requirement), func(t *testing.T) {
			var sizes []conformance.Size
			for i := range 15 {
				// Largest first, and the report must still give the smallest.
				sizes = append(sizes, conformance.Size{Buckets: 5 - i/3, Replicas: 3 - i%3})
			}
			wantSmallest(t, conformance.CheckBuckets(byBucket(test.holds), sizes...), requirement, test.want...)
		})
	}
}

func TestConstructorErrorOwnsEveryKey(t *testing.T) {
	report := conformance.CheckBuckets(func(pod conformance.Pod) (reconciler.Bucket, error) {
		if pod.Ordinal > 0 {
			return nil, errors.New("out of range")
		}
		return reconciler.UniversalBucket(), nil
	}, conformance.Size{Buckets: 1, Replicas: 2})
	wantSmallest(t, report, conformance.Exclusivity, "2000 of 2000 keys", "Pod 1 counts as owning every key", `"out of range"`)
}

func TestCheckBucketsRefuses(t *testing.T) {
	none := func(conformance.Pod) (reconciler.Bucket, error) { return nil, nil }
	wantError(t, conformance.CheckBuckets(none), "neither a bucket nor an error")
	for _, size := range []conformance.Size{{Buckets: 0, Replicas: 1}, {Buckets: 1, Replicas: 0}, {Buckets: 4096, Replicas: 1}} {
		wantError(t, conformance.CheckBuckets(none, size), "cannot check "+size.String())
	}
}

func TestFromEnvRestoresTheEnvironment(t *testing.T) {
	t.Setenv("STATEFUL_SERVICE_PORT", "8080")
	before := slices.Sorted(slices.Values(os.Environ()))
	conformance.CheckBuckets(conformance.FromEnv(leaderelection.NewStatefulSetBucketAndSet), conformance.Size{Buckets: 2, Replicas: 2}).Assert(t)
	if diff := cmp.Diff(before, slices.Sorted(slices.Values(os.Environ()))); diff != "" {
		t.Errorf("the environment (-before +after):\n%s", diff)
	}
}

// A direct caller with a declared count gets its own name, where stock goes by string order.
func TestAboveTenBucketsTheOneBucketDiffersFromStock(t *testing.T) {
	conformance.CheckBuckets(conformance.FromEnv(leaderelection.NewStatefulSetBucketAndSet), conformance.Size{Buckets: 12, Replicas: 12}).
		Assert(t, conformance.StockAgreement)
	conformance.CheckBuckets(conformance.FromEnv(knative.NewStatefulSetBucketAndSet), conformance.Size{Buckets: 12, Replicas: 12}).Assert(t)
}
