package knative

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"knative.dev/pkg/hash"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/network"
	"knative.dev/pkg/reconciler"
	"knative.dev/pkg/system"

	"github.com/everyshard/everyshard/internal/injected/knative/bucket"
	"github.com/everyshard/everyshard/internal/injected/knative/env"
)

// UnpatchedBucketAndSet is the unpatched NewStatefulSetBucketAndSet.
type UnpatchedBucketAndSet func(buckets int) (reconciler.Bucket, *hash.BucketSet, error)

// NewBucketAndSet is the patched NewStatefulSetBucketAndSet. It serves the programs that call
// that function themselves, which get one bucket for good and take no part in the protocol.
func NewBucketAndSet(buckets int, unpatched UnpatchedBucketAndSet) (reconciler.Bucket, *hash.BucketSet, error) {
	options, malformed := env.ParseOptions(os.LookupEnv)
	if options.Disable {
		return unpatched(buckets)
	}
	logger := logging.FromContext(context.Background())

	pod, err := env.ParseStateful(os.LookupEnv)
	if err != nil {
		if markMentioned(err) {
			logLeaseMode(logger, err)
		}
		return unpatched(buckets)
	}
	for _, problem := range malformed {
		if markMentioned(problem) {
			logger.Errorf("everyshard: %v", problem)
		}
	}

	if err := checkBuckets(buckets); err != nil {
		if markMentioned(err) {
			logger.Errorf("everyshard: %v", err)
		}
		if buckets < 1 {
			return unpatched(buckets)
		}
		return nil, nil, err
	}
	if options.Replicas == 0 && pod.Ordinal >= buckets {
		err := fmt.Errorf("pod %q has no bucket of its own among %d, and a caller that falls back to Lease mode will duplicate the other pods' work: set %s, or run no more replicas than buckets",
			pod.Pod, buckets, env.ReplicaCountVariable)
		if markMentioned(err) {
			logger.Errorf("everyshard: %v", err)
		}
		return unpatched(buckets)
	}
	if options.Replicas == 0 && buckets > 1 {
		risk := fmt.Errorf("this program calls NewStatefulSetBucketAndSet itself, which gives each pod one of the %d buckets, so with fewer than %[1]d replicas some keys are never reconciled: "+
			"set %s to the number of replicas (everyshard enable --declare-count)", buckets, env.ReplicaCountVariable)
		if markMentioned(risk) {
			logger.Warnf("everyshard: %v", risk)
		}
	}
	own, set := staticBucket(pod, buckets, options.Replicas)
	return own, set, nil
}

// staticBucket returns the one bucket of a pod that makes no claims. A pod outside
// the set gets an empty one.
func staticBucket(pod env.Stateful, buckets, declared int) (reconciler.Bucket, *hash.BucketSet) {
	namespace, domain := system.Namespace(), network.GetClusterDomainName()
	if declared > 0 {
		buckets = min(buckets, declared)
	}
	names := make([]string, buckets)
	for ordinal := range names {
		names[ordinal] = pod.BucketName(ordinal, namespace, domain)
	}
	set, knativeSet := mustSet(names), hash.NewBucketSet(sets.New(names...))

	switch {
	case pod.Ordinal >= buckets:
		return emptyBucket(pod.BucketName(pod.Ordinal, namespace, domain)), knativeSet
	case declared > 0:
		// Callers dial a name to reach its owner, so a pod must have its own.
		return set.Bucket(slices.Index(set.Names(), names[pod.Ordinal])), knativeSet
	}
	return set.Bucket(pod.Ordinal), knativeSet
}

// mustSet makes a set of a size that [checkBuckets] or the record's codec has passed.
func mustSet(names []string) *bucket.Set {
	set, err := bucket.NewSet(names)
	if err != nil {
		panic("everyshard: " + err.Error())
	}
	return set
}

// emptyBucket has a name and no keys.
type emptyBucket string

func (b emptyBucket) Name() string                { return string(b) }
func (emptyBucket) Has(types.NamespacedName) bool { return false }

func checkBuckets(buckets int) error {
	if buckets < 1 || buckets > bucket.Max {
		return fmt.Errorf("cannot run %d buckets: set buckets in the leader election config to a number from 1 to %d", buckets, bucket.Max)
	}
	return nil
}

func logLeaseMode(logger *zap.SugaredLogger, why error) {
	log := logger.Errorf
	if errors.Is(why, env.ErrNotStateful) {
		log = logger.Infof
	}
	log("everyshard: Lease mode, because %v", why)
}

// mentioned holds the problems that this process has logged. Direct callers call
// more than once, and in Lease mode the unpatched builder is one of them.
var mentioned sync.Map

// markMentioned reports whether this is the first mention of a problem.
func markMentioned(problem error) (first bool) {
	_, before := mentioned.LoadOrStore(problem.Error(), struct{}{})
	return !before
}
