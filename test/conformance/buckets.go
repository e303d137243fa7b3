package conformance

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/hash"
	"knative.dev/pkg/reconciler"
	"knative.dev/pkg/system"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/test/internal/rig"
)

const (
	podNamespace = "conformance"
	sampledKeys  = 2000
	// knativeMaxBuckets is the most that Knative's configuration accepts by default.
	knativeMaxBuckets = 10
)

// Pod is one pod of a StatefulSet of the given size.
type Pod struct {
	Size
	Ordinal int
}

// BucketName returns the name that stock knative.dev/pkg derives from an ordinal of the pod's StatefulSet.
func (Pod) BucketName(ordinal int) string {
	return rig.Workload{Namespace: podNamespace, Name: setName}.PodURL(ordinal, 80)
}

// BucketConstructor returns all the keys of one pod, as one bucket.
//
// An error counts as the pod owning every key. Knative answers it by dropping that pod
// to Lease mode, where the other pods do not compete with it.
type BucketConstructor func(Pod) (reconciler.Bucket, error)

// environment guards the process's variables against another constructor from FromEnv.
var environment sync.Mutex

// FromEnv adapts a function like Knative's NewStatefulSetBucketAndSet. For the length of each call it sets
// SYSTEM_NAMESPACE and the STATEFUL_* variables, STATEFUL_REPLICA_COUNT among them, so do not run it in
// parallel with tests that read those.
func FromEnv(newBucketAndSet func(buckets int) (reconciler.Bucket, *hash.BucketSet, error)) BucketConstructor {
	return func(pod Pod) (reconciler.Bucket, error) {
		environment.Lock()
		defer environment.Unlock()
		for name, value := range map[string]string{
			system.NamespaceEnvKey:      podNamespace,
			compat.EnvControllerOrdinal: fmt.Sprint(setName, "-", pod.Ordinal),
			compat.EnvServiceName:       setName,
			compat.EnvServicePort:       "80",
			compat.EnvServiceProtocol:   "http",
			compat.EnvReplicaCount:      strconv.Itoa(pod.Replicas),
		} {
			if old, wasSet := os.LookupEnv(name); wasSet {
				defer os.Setenv(name, old)
			} else {
				defer os.Unsetenv(name)
			}
			if err := os.Setenv(name, value); err != nil {
				return nil, err
			}
		}
		bucket, _, err := newBucketAndSet(pod.Buckets)
		return bucket, err
	}
}

// CheckBuckets checks [Coverage], [Exclusivity], [Balance] and [StockAgreement] at each size, and
// [Movement] between sizes that are one replica apart. Without sizes it takes every one up to
// ten buckets and ten replicas.
func CheckBuckets(newBucket BucketConstructor, sizes ...Size) Report {
	if len(sizes) == 0 {
		for buckets := range knativeMaxBuckets {
			for replicas := range knativeMaxBuckets {
				sizes = append(sizes, Size{buckets + 1, replicas + 1})
			}
		}
	}
	sizes, err := smallestFirst(sizes)
	if err != nil {
		return Report{Err: err}
	}
	keys := make([]types.NamespacedName, sampledKeys)
	for i := range keys {
		// One key in ten is cluster-scoped.
		keys[i].Name = fmt.Sprint("object-", i)
		if i%10 != 9 {
			keys[i].Namespace = fmt.Sprint("team-", i%10)
		}
	}

	var report Report
	seen := map[Size]ownership{}
	for _, size := range sizes {
		o, refusal, err := bucketOwnership(newBucket, size, keys)
		if err != nil {
			report.Err = err
			break
		}
		seen[size] = o
		for _, result := range judgeFleet(size.String(), podNamespace, size, keys, o) {
			if result.CounterExample != "" {
				result.CounterExample += refusal
			}
			report.Results = append(report.Results, result)
		}
		if smaller := (Size{size.Buckets, size.Replicas - 1}); seen[smaller] != nil {
			report.Results = append(report.Results, Result{Movement, smaller.scaling(size.Replicas), o.movedTooMuch(seen[smaller], keysOnPods, size.fairShare())})
		}
	}
	return report
}

// bucketOwnership asks every pod about every key. The refusal tells of the first pod that got no bucket.
func bucketOwnership(newBucket BucketConstructor, size Size, keys []types.NamespacedName) (o ownership, refusal string, _ error) {
	o = make(ownership, len(keys))
	for i, key := range keys {
		o[i].item = key.String()
	}
	for ordinal := range size.Replicas {
		bucket, err := newBucket(Pod{size, ordinal})
		if err != nil {
			bucket = reconciler.UniversalBucket()
			if refusal == "" {
				refusal = fmt.Sprintf("Pod %d counts as owning every key, as it would in Lease mode, because it got the error %q.\n", ordinal, err)
			}
		} else if bucket == nil {
			return nil, "", errors.New("with " + size.String() + " the constructor returned neither a bucket nor an error: give a pod that stands by a bucket with no keys")
		}
		for i, key := range keys {
			if bucket.Has(key) {
				o[i].owners = append(o[i].owners, ordinal)
			}
		}
	}
	return o, refusal, nil
}
