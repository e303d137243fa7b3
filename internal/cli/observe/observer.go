package observe

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/kube"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

// Observer reads the status of sharded controllers. It is not safe for concurrent use.
type Observer struct {
	Connection *kube.Connection
	// Namespace is empty for all namespaces.
	Namespace string
	// Name is empty for every workload that looks sharded.
	Name string
	// Kind is that of the named workload.
	Kind kube.Kind
	// Key, if set, is looked up in each fleet.
	Key *types.NamespacedName
	// ClusterDomain is that of stock pods, which read it from a file of theirs. The default is cluster.local.
	ClusterDomain string
	// ArgoCDPatched is the operator's word that Argo CD's controller is patched.
	ArgoCDPatched bool
	// ArgoCDCluster or else ArgoCDApp, if set, is looked up in each Argo CD.
	ArgoCDCluster, ArgoCDApp string

	// apps has the last list of each Argo CD's, by its namespace.
	apps map[string]appList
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

// Observe returns the present status. Failing to read the first fleet of a
// given name is an error; any other such fleet is reported as Unknown.
func (o *Observer) Observe(ctx context.Context) (*Report, error) {
	found, err := o.find(ctx)
	if err != nil {
		return nil, o.Connection.Explain(err)
	}
	sources := workload.NewSources(o.Connection.Client.CoreV1())
	es := &elections{conn: o.Connection, deployments: found.everyDeployment, read: map[electionID]electionResult{}}
	if o.Namespace == metav1.NamespaceAll {
		es.readEverywhere(ctx)
	}
	var fleets []*Fleet
	unread := func(f *Fleet, err error) error {
		if err = o.Connection.Explain(err); o.Name != "" && len(fleets) == 0 || ctx.Err() != nil {
			return err
		}
		f.Error, fleets = err.Error(), append(fleets, f)
		return nil
	}
	for _, set := range found.sets {
		if o.Kind == kube.Deployment {
			break
		}
		if read, err := o.observe(ctx, sources, es, set); err == nil {
			fleets = append(fleets, read...)
		} else if err := unread(newFleet(set, ""), err); err != nil {
			return nil, err
		}
	}
	for _, d := range found.deployments {
		if read, err := o.observeDeployment(ctx, sources, es, d, found.sets); err != nil {
			if err := unread(newDeploymentFleet(d, ArgoCD), err); err != nil {
				return nil, err
			}
		} else if read != nil {
			fleets = append(fleets, read)
		}
	}
	for _, d := range found.others {
		if read, err := o.observeLeaseMode(ctx, sources, es, d); err != nil {
			if err := unread(newDeploymentFleet(d, ""), err); err != nil {
				return nil, err
			}
		} else if read != nil {
			fleets = append(fleets, read)
		}
	}
	if len(fleets) == 0 {
		return nil, o.errNotFound(found)
	}
	return newReport(withoutReplacedSets(fleets)), nil
}

// target is a StatefulSet with its pods.
type target struct {
	set     *appsv1.StatefulSet
	pods    []workload.Pod
	sources *workload.Sources
}

func (o *Observer) observe(ctx context.Context, sources *workload.Sources, es *elections, set *appsv1.StatefulSet) ([]*Fleet, error) {
	pods, err := workload.Pods(ctx, o.Connection.Client, set)
	if err != nil {
		return nil, err
	}
	t := target{set: set, pods: pods, sources: sources}
	fleets, err := o.observeKnative(ctx, es, t)
	if err != nil {
		return nil, err
	}
	for _, c := range set.Spec.Template.Spec.Containers {
		if workload.IsArgoCD(c) {
			fleet, err := o.observeArgoCD(ctx, es, t, c.Name)
			if err != nil {
				return nil, err
			} else if fleet != nil {
				fleets = append(fleets, fleet)
			}
		}
	}
	if len(fleets) == 0 && !runsArgoCD(set) {
		return nil, fmt.Errorf("no container of StatefulSet %s/%s sets %s or runs Argo CD's controller, so it is not sharded by ordinal",
			set.Namespace, set.Name, compat.EnvControllerOrdinal)
	}
	return fleets, nil
}

func (o *Observer) observeKnative(ctx context.Context, es *elections, t target) ([]*Fleet, error) {
	containers, spare, err := readKnative(ctx, o.Connection.Client, t, o.ClusterDomain)
	if err != nil {
		return nil, err
	}
	for _, k := range containers {
		if k.stalled, err = o.isStalled(ctx, k); err != nil {
			return nil, err
		}
		// Members tell what they can read; for other pods the authorizer must.
		if len(k.memberPods()) == 0 {
			if k.access, err = readAccess(ctx, o.Connection.Client, t.set); err != nil {
				return nil, err
			}
		}
	}
	controllers := slices.Clone(containers)
	for _, r := range spare {
		another, err := o.placeSpare(ctx, containers, r)
		if err != nil {
			return nil, err
		} else if another != nil {
			controllers = append(controllers, another)
		}
	}
	var fleets []*Fleet
	for _, k := range controllers {
		f := k.assess(o.Key)
		if f.Mode != Lease {
			e, err := es.get(ctx, electionID{leaseNamespace: k.namespace, podNamespace: t.set.Namespace})
			if err != nil {
				return nil, err
			}
			e.checkLeaseHolders(f)
		}
		fleets = append(fleets, f)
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
