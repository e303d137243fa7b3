package observe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/kube"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

// Observer reads the status of StatefulSets. It is not safe for concurrent use.
type Observer struct {
	Connection *kube.Connection
	// Namespace is empty for all namespaces.
	Namespace string
	// Name is empty for every StatefulSet that looks sharded.
	Name string
	// Key, if set, is looked up in each fleet.
	Key *types.NamespacedName
	// ClusterDomain is that of stock pods, which read it from a file of theirs. The default is cluster.local.
	ClusterDomain string

	// stalled has the version of each Lease that was watched and did not change.
	stalled map[types.UID]string
}

// ParseKey reads NAMESPACE/NAME, or the NAME of a cluster-scoped object.
func ParseKey(text string) (types.NamespacedName, error) {
	namespace, name, namespaced := strings.Cut(text, "/")
	if !namespaced {
		namespace, name = "", text
	}
	if name == "" || strings.Contains(name, "/") || strings.ContainsFunc(text, unicode.IsSpace) {
		return types.NamespacedName{}, fmt.Errorf("%q is not a key: give NAMESPACE/NAME, or NAME for a cluster-scoped object", text)
	}
	return types.NamespacedName{Namespace: namespace, Name: name}, nil
}

// Observe returns the present status. Failing to read a named StatefulSet's
// fleet is an error; otherwise such a fleet is reported as Unknown.
func (o *Observer) Observe(ctx context.Context) (*Report, error) {
	sets, err := o.statefulSets(ctx)
	if err != nil {
		return nil, o.Connection.Explain(err)
	}
	sources := workload.NewSources(o.Connection.Client.CoreV1())
	var fleets []*Fleet
	for _, set := range sets {
		found, err := o.observe(ctx, sources, set)
		if err != nil && (o.Name != "" || ctx.Err() != nil) {
			return nil, o.Connection.Explain(err)
		} else if err != nil {
			found = []*Fleet{newFleet(set, "")}
			found[0].Error = o.Connection.Explain(err).Error()
		}
		fleets = append(fleets, found...)
	}
	return newReport(fleets), nil
}

func (o *Observer) statefulSets(ctx context.Context) ([]*appsv1.StatefulSet, error) {
	client := o.Connection.Client.AppsV1().StatefulSets(o.Namespace)
	if o.Name != "" {
		set, err := client.Get(ctx, o.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("%w in namespace %s: check the name and -n", err, o.Namespace)
		}
		return []*appsv1.StatefulSet{set}, err
	}
	var sets []*appsv1.StatefulSet
	err := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.List(ctx, options)
	}).EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		set := item.(*appsv1.StatefulSet)
		if slices.ContainsFunc(set.Spec.Template.Spec.Containers, func(c corev1.Container) bool { return isKnative(c) || isArgoCD(c) }) {
			sets = append(sets, set.DeepCopy())
		}
		return nil
	})
	if err == nil && len(sets) == 0 {
		where := "namespace " + o.Namespace + ": choose another with -n, or all with -A"
		if o.Namespace == metav1.NamespaceAll {
			where = "any namespace"
		}
		err = errors.New("no StatefulSet runs a Knative controller in ordinal mode or Argo CD's controller in " + where)
	}
	return sets, err
}

// isKnative looks at env alone: a pod's own name cannot come from envFrom.
func isKnative(c corev1.Container) bool {
	_, err := compat.ParseStateful(func(name string) (string, bool) { return "", workload.EntryIndex(&c, name) >= 0 })
	return !errors.Is(err, compat.ErrNotStateful)
}

// target is a StatefulSet with its pods.
type target struct {
	set     *appsv1.StatefulSet
	pods    []workload.Pod
	sources *workload.Sources
}

func (o *Observer) observe(ctx context.Context, sources *workload.Sources, set *appsv1.StatefulSet) ([]*Fleet, error) {
	pods, err := workload.Pods(ctx, o.Connection.Client, set)
	if err != nil {
		return nil, err
	}
	t := target{set: set, pods: pods, sources: sources}
	knative, err := readKnative(ctx, o.Connection.Client, t, o.ClusterDomain)
	if err != nil {
		return nil, err
	}
	var fleets []*Fleet
	for _, k := range knative {
		if k.stalled, err = o.isStalled(ctx, k); err != nil {
			return nil, err
		}
		fleets = append(fleets, k.assess(o.Key))
	}
	for _, c := range set.Spec.Template.Spec.Containers {
		if isArgoCD(c) {
			fleet, err := o.observeArgoCD(ctx, t, c.Name)
			if err != nil {
				return nil, err
			}
			fleets = append(fleets, fleet)
		}
	}
	if len(fleets) == 0 {
		return nil, fmt.Errorf("no container of StatefulSet %s/%s sets %s or runs Argo CD's controller, so it is not sharded by ordinal",
			set.Namespace, set.Name, compat.EnvControllerOrdinal)
	}
	return fleets, nil
}

func newFleet(set *appsv1.StatefulSet, container string) *Fleet {
	_, replicas := workload.Ordinals(set)
	return &Fleet{
		Namespace: set.Namespace, StatefulSet: set.Name, Container: container, Replicas: replicas,
		Buckets: []Bucket{}, Pods: []Pod{}, Problems: []Problem{},
	}
}

// instance is one container of a pod that exists or should.
type instance struct {
	name    string
	ordinal int
	status  string
	running bool
	// pod is made from the template if the status is missing.
	pod *corev1.Pod
	env *workload.Env
}

const (
	missing = "Missing"
	// mostMissing bounds the rows for pods that do not exist.
	mostMissing = 10_000
)

// instances returns the named container of each pod, in order of ordinal.
func (t target) instances(ctx context.Context, container string) []instance {
	var instances []instance
	exists := map[int]bool{}
	for _, pod := range t.pods {
		exists[pod.Ordinal] = true
		s := t.templateInstance(ctx, container, pod.Ordinal)
		if c := workload.Container(&pod.Spec, container); c != nil {
			s.pod, s.env = pod.Pod, t.sources.Env(ctx, pod.Pod, c)
			s.status, s.running = pod.State(container)
		}
		instances = append(instances, s)
	}
	start, replicas := workload.Ordinals(t.set)
	for i := range min(replicas, mostMissing) {
		if !exists[start+i] {
			instances = append(instances, t.templateInstance(ctx, container, start+i))
		}
	}
	slices.SortFunc(instances, func(a, b instance) int { return a.ordinal - b.ordinal })
	return instances
}

func (t target) templateInstance(ctx context.Context, container string, ordinal int) instance {
	pod := workload.FromTemplate(t.set, ordinal)
	return instance{name: pod.Name, ordinal: ordinal, status: missing, pod: pod, env: t.sources.Env(ctx, pod, workload.Container(&pod.Spec, container))}
}

func (s instance) row(role string) Pod {
	return Pod{Name: s.name, Ordinal: s.ordinal, Status: s.status, Role: role, Buckets: []int{}}
}

// commandLine returns the command and arguments of the instance's container.
func (s instance) commandLine(container string) []string {
	c := workload.Container(&s.pod.Spec, container)
	return slices.Concat(c.Command, c.Args)
}

// kubectl returns a kubectl command for an object in the fleet's namespace.
func (f *Fleet) kubectl(verb, object string) string {
	return fmt.Sprintf("kubectl %s %s -n %s", verb, object, f.Namespace)
}

// everyshard returns an everyshard command for the fleet's StatefulSet.
func (f *Fleet) everyshard(verb string, flags ...string) string {
	return strings.Join(append([]string{"everyshard", verb, f.StatefulSet, "-n", f.Namespace}, flags...), " ")
}
