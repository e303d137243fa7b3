package knative

import (
	"cmp"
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
	"github.com/everyshard/everyshard/internal/injected/knative/direct"
	"github.com/everyshard/everyshard/internal/injected/knative/env"
)

// UnpatchedBucketAndSet is the unpatched NewStatefulSetBucketAndSet.
type UnpatchedBucketAndSet func(buckets int) (reconciler.Bucket, *hash.BucketSet, error)

// NewBucketAndSet is the patched NewStatefulSetBucketAndSet. It serves the programs that call
// that function themselves, which get one bucket for the life of the process and take no part in the protocol.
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
	division := declaredDivision(buckets, options.Replicas)
	var unread error
	if options.Replicas == 0 {
		caller := direct.Caller{Namespace: os.Getenv(system.NamespaceEnvKey), StatefulSet: pod.StatefulSet, Ordinal: pod.Ordinal, Buckets: buckets}
		division, unread = direct.Divide(caller, linesTo(logger))
	}
	fix := fmt.Sprintf("let it read StatefulSet %s (everyshard enable), or set %s to the number of replicas", pod.StatefulSet, env.ReplicaCountVariable)
	if unread != nil && pod.Ordinal >= buckets {
		err := fmt.Errorf("pod %q has no bucket of its own among %d, and a caller that falls back to Lease mode will duplicate the other pods' work: %s. It cannot read that now: %w",
			pod.Pod, buckets, fix, unread)
		if markMentioned(err) {
			logger.Errorf("everyshard: %v", err)
		}
	} else if unread != nil {
		risk := fmt.Errorf("this program calls NewStatefulSetBucketAndSet itself, which gives each pod one of the %d buckets, so with fewer than %[1]d replicas some keys are never reconciled: "+
			"%s. It cannot read that now: %w", buckets, fix, unread)
		if markMentioned(risk) {
			logger.Warnf("everyshard: %v", risk)
		}
	}
	if division.Count == 0 && pod.Ordinal >= buckets {
		return unpatched(buckets)
	}
	own, set := staticBucket(pod, buckets, division)
	return untilRestart{own}, set, nil
}

// untilRestart is a bucket that loses its keys when the process must restart. Knative works through
// its queue before it exits, and by then a new pod may have some of them.
type untilRestart struct{ reconciler.Bucket }

func (b untilRestart) Has(key types.NamespacedName) bool {
	return !direct.Restarting() && b.Bucket.Has(key)
}

// declaredDivision is the zero Division if no count is declared.
func declaredDivision(buckets, declared int) direct.Division {
	return direct.Division{Count: min(buckets, declared)}
}

// staticBucket returns the one bucket of a pod that makes no claims. A pod outside
// the set gets an empty one.
func staticBucket(pod env.Stateful, buckets int, division direct.Division) (reconciler.Bucket, *hash.BucketSet) {
	namespace, domain := system.Namespace(), network.GetClusterDomainName()
	pods := cmp.Or(division, direct.Division{Count: buckets})
	names := make([]string, pods.Count)
	for i := range names {
		names[i] = pod.BucketName(pods.First+i, namespace, domain)
	}
	set, knativeSet := mustSet(names), hash.NewBucketSet(sets.New(names...))

	switch own := pod.BucketName(pod.Ordinal, namespace, domain); {
	case !pods.Has(pod.Ordinal):
		return emptyBucket(own), knativeSet
	case division.Count > 0:
		// Callers dial a name to reach its owner, so a pod must have its own.
		return set.Bucket(slices.Index(set.Names(), own)), knativeSet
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
