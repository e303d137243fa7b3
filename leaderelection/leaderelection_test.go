package leaderelection_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	"knative.dev/pkg/controller"
	knative "knative.dev/pkg/leaderelection"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/reconciler"

	"github.com/everyshard/everyshard/leaderelection"
)

// These tests cover the wiring. test/fleet runs the engine on a real API server.

// keyReconciler owns someKeys, and notes those that it has reconciled as their leader.
type keyReconciler struct {
	reconciler.LeaderAwareFuncs
	led sync.Map
}

func (r *keyReconciler) Reconcile(_ context.Context, key string) error {
	parsed := types.NamespacedName{Name: key}
	if namespace, name, scoped := strings.Cut(key, "/"); scoped {
		parsed = types.NamespacedName{Namespace: namespace, Name: name}
	}
	if r.IsLeaderFor(parsed) {
		r.led.Store(parsed, true)
	}
	return nil
}

func (r *keyReconciler) hasLed(key types.NamespacedName) bool {
	_, led := r.led.Load(key)
	return led
}

func (r *keyReconciler) hasLedAll() bool {
	return !slices.ContainsFunc(someKeys(), func(key types.NamespacedName) bool { return !r.hasLed(key) })
}

func newController(ctx context.Context) (*controller.Impl, *keyReconciler) {
	r := &keyReconciler{}
	r.PromoteFunc = func(b reconciler.Bucket, enqueue func(reconciler.Bucket, types.NamespacedName)) error {
		for _, key := range someKeys() {
			enqueue(b, key)
		}
		return nil
	}
	return controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: "keys", Logger: zap.NewNop().Sugar()}), r
}

func config(buckets uint32) knative.ComponentConfig {
	return knative.ComponentConfig{
		Component: "test", Buckets: buckets,
		LeaseDuration: time.Minute, RenewDeadline: 40 * time.Second, RetryPeriod: 100 * time.Millisecond,
	}
}

func install(t *testing.T, client kubernetes.Interface, cc knative.ComponentConfig) (context.Context, *observer.ObservedLogs) {
	core, logs := observer.New(zapcore.InfoLevel)
	return leaderelection.WithDynamicLeaderElectorBuilder(logging.WithLogger(t.Context(), zap.New(core).Sugar()), client, cc), logs
}

// run starts a controller, and returns its reconciler and a function that stops it.
func run(ctx context.Context, t *testing.T) (*keyReconciler, func()) {
	ctx, cancel := context.WithCancel(ctx)
	impl, r := newController(ctx)
	ended := make(chan error)
	go func() { ended <- leaderelection.StartAll(ctx, impl) }()
	stop := sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil || impl.Reconciler != controller.Reconciler(r) {
			t.Errorf("ended with %v and a reconciler of type %T", err, impl.Reconciler)
		}
	})
	t.Cleanup(stop)
	return r, stop
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(t.Context(), 5*time.Millisecond, time.Minute, true,
		func(context.Context) (bool, error) { return condition(), nil }) != nil {
		t.Fatal("timed out waiting until", what)
	}
}

func TestControllersComeAndGoOnOneLease(t *testing.T) {
	// With an inferred count, a lone pod would wait a lease duration for higher ones.
	bePod(t, 0, "STATEFUL_REPLICA_COUNT=1")
	client := fake.NewClientset()
	ctx, logs := install(t, client, config(4))
	first, stopFirst := run(ctx, t)
	eventually(t, "the first controller has every key", first.hasLedAll)
	eventually(t, "the log has the summary", func() bool {
		return logs.FilterMessage("everyshard: StatefulSet mode, 1 replicas (source: declared), 4 buckets, holding buckets 0, 1, 2, 3").Len() == 1
	})

	// A second context for the same component must not supersede the first.
	otherCtx, _ := install(t, client, config(4))
	late, stopLate := run(otherCtx, t)
	eventually(t, "the late controller has every key", late.hasLedAll)
	key := someKeys()[0]
	if !first.IsLeaderFor(key) {
		t.Error("the first controller lost its buckets")
	}
	if stopFirst(); first.IsLeaderFor(key) || !late.IsLeaderFor(key) {
		t.Error("stopping one controller must demote that one alone")
	}

	stopLate()
	leases, err := client.CoordinationV1().Leases("ns").List(t.Context(), metav1.ListOptions{})
	if err != nil || len(leases.Items) != 1 || !strings.Contains(leases.Items[0].Annotations["everyshard/record"], `"holders":[-1,-1,-1,-1]`) {
		t.Fatalf("want one Lease with everything released, got %v, %v", leases, err)
	}

	again, _ := run(ctx, t)
	eventually(t, "a new membership has every key", again.hasLedAll)
}

func TestTheLogSaysWhichModeRunsAndWhy(t *testing.T) {
	tests := map[string]struct {
		vars  []string
		level zapcore.Level
		text  string
	}{
		"nothing set":     {[]string{"STATEFUL_SERVICE_NAME", "STATEFUL_CONTROLLER_ORDINAL"}, zapcore.InfoLevel, "Lease mode, because"},
		"no service":      {[]string{"STATEFUL_SERVICE_NAME"}, zapcore.ErrorLevel, "Lease mode, because STATEFUL_SERVICE_NAME is not set"},
		"whitespace":      {[]string{"STATEFUL_CONTROLLER_ORDINAL=ctrl-0 "}, zapcore.ErrorLevel, "remove the whitespace"},
		"malformed count": {[]string{"STATEFUL_REPLICA_COUNT=four"}, zapcore.ErrorLevel, `STATEFUL_REPLICA_COUNT="four"`},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			bePod(t, 0, test.vars...)
			_, logs := install(t, fake.NewClientset(), config(4))
			if logs.FilterLevelExact(test.level).FilterMessageSnippet(test.text).Len() != 1 {
				t.Errorf("want one %s line with %q in %v", test.level, test.text, logs.All())
			}
		})
	}
}

func TestSurplusPodGetsNoKeyFromBuildElector(t *testing.T) {
	bePod(t, 3)
	ctx, _ := install(t, fake.NewClientset(), config(2))
	elector, err := knative.BuildElector(ctx, &keyReconciler{}, "keys", nil)
	static, ok := elector.(knative.ElectorWithInitialBuckets)
	if err != nil || !ok {
		t.Fatalf("got a %T and %v, want StatefulSet mode", elector, err)
	}
	if slices.ContainsFunc(someKeys(), static.InitialBuckets()[0].Has) {
		t.Error("its bucket has keys")
	}
}

func TestWithoutAnEngineAPodRunsItsHomeAsStockDoes(t *testing.T) {
	client := fake.NewClientset()
	for name, test := range map[string]struct {
		client kubernetes.Interface
		vars   []string
	}{
		"nil client":       {nil, nil},
		"typed nil client": {(*kubernetes.Clientset)(nil), nil},
		"disabled":         {client, []string{"EVERYSHARD_DISABLE=true"}},
	} {
		t.Run(name, func(t *testing.T) {
			bePod(t, 1, test.vars...)
			ctx, _ := install(t, test.client, config(4))
			r, _ := run(ctx, t)
			home, _, err := knative.NewStatefulSetBucketAndSet(4)
			if err != nil {
				t.Fatal(err)
			}
			eventually(t, "exactly the home's keys are reconciled", func() bool {
				return !slices.ContainsFunc(someKeys(), func(key types.NamespacedName) bool { return home.Has(key) != r.hasLed(key) })
			})
		})
	}
	if actions := client.Actions(); len(actions) > 0 {
		t.Errorf("a disabled pod made requests: %v", actions)
	}
}

func TestABuilderThatIsSetLaterWins(t *testing.T) {
	bePod(t, 0)
	client := fake.NewClientset()
	ctx, _ := install(t, client, config(4))
	r, _ := run(knative.WithStatefulSetElectorBuilder(ctx, config(4), reconciler.UniversalBucket()), t)
	eventually(t, "the program's own bucket is reconciled", r.hasLedAll)
	if actions := client.Actions(); len(actions) > 0 {
		t.Errorf("the pod joined a fleet: %v", actions)
	}
}

func TestBadTimingsAreReportedAndReplaced(t *testing.T) {
	bePod(t, 0)
	cc := config(1)
	cc.RenewDeadline = 2 * cc.LeaseDuration
	ctx, logs := install(t, fake.NewClientset(), cc)
	r, _ := run(ctx, t)
	eventually(t, "the home is reconciled", r.hasLedAll)
	if logs.FilterLevelExact(zapcore.ErrorLevel).FilterMessageSnippet("renew-deadline 2m0s").Len() != 1 {
		t.Errorf("the timings are not named in %v", logs.All())
	}
}

func TestTooManyBucketsStopTheController(t *testing.T) {
	bePod(t, 0)
	ctx, _ := install(t, fake.NewClientset(), config(3000))
	impl, _ := newController(ctx)
	if err := leaderelection.RunContext(ctx, impl, 1); err == nil || errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "3000") {
		t.Errorf("got %v, want a refusal that names the count", err)
	}
}
