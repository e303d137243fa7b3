package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/claims/codec"
)

// now is the time of every snapshot. Pods started a day before it.
var now = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

const (
	namespace = "ci"
	day       = 24 * time.Hour
	// These are the first pods of the Deployment ctl.
	podB, podC = "ctl-5d8f-bbbbb", "ctl-5d8f-ccccc"
)

// cluster is a namespace in memory, from which a snapshot is made.
type cluster struct {
	query     snapshot.Query
	workloads []*workload.Workload
	pods      []*corev1.Pod
	leases    []*coordinationv1.Lease
	records   []*snapshot.Record
	stalled   []*snapshot.Record
	// config is the leader election's ConfigMap.
	config *corev1.ConfigMap
	source workload.SourceData
	// access answers each access review.
	access snapshot.Answer
	// argo has the parts of Argo CD's snapshot that do not come from its workloads.
	argo snapshot.ArgoCD
}

// step changes a cluster, and option a workload.
type (
	step   func(*cluster)
	option func(*workload.Workload)
)

func given(steps ...step) []step { return steps }

func take(t *testing.T, steps []step) *snapshot.Snapshot {
	t.Helper()
	c := &cluster{query: snapshot.Query{Namespace: namespace}, access: snapshot.Granted}
	for _, step := range steps {
		step(c)
	}
	election := &snapshot.Election{Leases: snapshot.NewLeases(namespace, c.leases, now), PodNamespace: namespace, Pods: c.pods, Deployments: map[string]*workload.Workload{}}
	s := &snapshot.Snapshot{Query: c.query, Now: now}
	for _, w := range c.workloads {
		read := snapshot.Workload{Workload: w}
		switch {
		case w.RunsArgoCD():
			read.ArgoCD = []*snapshot.ArgoCD{c.argoCD(t, w, election.Leases)}
			if read.ArgoCD[0].Layout == snapshot.PerShard && len(s.Workloads) > 0 {
				continue // The first workload stands for all.
			}
		case w.Kind == workload.StatefulSet:
			read.Controllers = c.controllers(t, w, election)
		default:
			read.Elector, election.Deployments[w.Name] = c.elector(t, w, election), w
		}
		s.Workloads = append(s.Workloads, read)
	}
	return s
}

func (c *cluster) sources() workload.Sources {
	return func(workload.SourceID) (workload.SourceData, error) { return c.source, nil }
}

func (c *cluster) elector(t *testing.T, w *workload.Workload, election *snapshot.Election) *snapshot.Elector {
	t.Helper()
	e, err := snapshot.NewElector(w, c.sources(), c.query.Name != "")
	if err != nil {
		t.Fatal(err)
	}
	e.Program.ConfigMap, e.MayElect = c.config, c.access
	e.Join(election, w, c.sources())
	return e
}

func (c *cluster) controllers(t *testing.T, set *workload.Workload, election *snapshot.Election) []*snapshot.Controller {
	t.Helper()
	var containers []*snapshot.Container
	for _, name := range workload.Containers(&set.Template.Spec, workload.IsStateful) {
		container, err := snapshot.NewContainer(set, name, set.Own(c.pods), c.sources(), "")
		if err != nil {
			t.Fatal(err)
		}
		container.ConfigMap, container.MayUseLeases, container.MayWatchSet, container.Election = c.config, c.access, c.access, election
		containers = append(containers, container)
	}
	paired, spare := snapshot.Pair(containers, c.records)
	return snapshot.Settle(paired, spare, func(controller *snapshot.Controller) bool { return slices.Contains(c.stalled, controller.Record) })
}

func (c *cluster) argoCD(t *testing.T, w *workload.Workload, leases *snapshot.Leases) *snapshot.ArgoCD {
	t.Helper()
	a, template := c.argo, w.FromTemplate("controller", 0)
	env := c.sources().Env(template)
	settings := snapshot.NewArgoCD(w, template, env)
	a.Workload, a.Layout, a.Namespace, a.FollowedName, a.HeartbeatTimeout, a.Leases = w, settings.Layout, settings.Namespace, settings.FollowedName, settings.HeartbeatTimeout, leases
	if a.FollowedName == w.Name {
		a.Followed = w
	}
	var instances []workload.Instance
	for _, part := range c.workloads {
		if part == w || a.Layout == snapshot.PerShard {
			a.Parts, instances = append(a.Parts, part), append(instances, part.Instances(part.Own(c.pods), "controller")...)
		}
	}
	var templateErr, podsErr error
	a.Template, templateErr = snapshot.NewArgoPod(template, env)
	a.Pods, podsErr = snapshot.NewArgoPods(instances, c.sources())
	if err := cmp.Or(templateErr, podsErr); err != nil {
		t.Fatal(err)
	}
	return &a
}

// add makes a workload with the container "controller", and its running pods.
func add(kind workload.Kind, name string, replicas int, options ...option) step {
	return func(c *cluster) {
		w := &workload.Workload{
			ObjectMeta: &metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name)}, Kind: kind, Replicas: replicas,
			Template: &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "controller", Image: name}}}},
		}
		for _, option := range options {
			option(w)
		}
		c.workloads = append(c.workloads, w)
		for i := range replicas {
			pod := w.FromTemplate("controller", w.Start+i).Pod
			owner := metav1.OwnerReference{Kind: "StatefulSet", Name: name, UID: w.UID, Controller: new(true)}
			if kind == workload.Deployment {
				owner = metav1.OwnerReference{Kind: "ReplicaSet", Name: name + "-5d8f", Controller: new(true)}
				pod.Name, pod.Labels = owner.Name+"-"+strings.Repeat("bcd"[i:i+1], 5), map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: "5d8f"}
			}
			pod.OwnerReferences, pod.Status.Phase = []metav1.OwnerReference{owner}, corev1.PodRunning
			c.pods = append(c.pods, pod)
			started(pod.Name, day)(c)
		}
	}
}

// env sets a variable in the last container.
func env(name, value string) option { return envEntry(corev1.EnvVar{Name: name, Value: value}) }

func envEntry(entry corev1.EnvVar) option {
	return func(w *workload.Workload) {
		c := &w.Template.Spec.Containers[len(w.Template.Spec.Containers)-1]
		c.Env = append(c.Env, entry)
	}
}

// envFromSource sets a variable from an optional key of the cluster's source.
func envFromSource(name, key string) option {
	return envEntry(corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{
		LocalObjectReference: corev1.LocalObjectReference{Name: "params"}, Key: key, Optional: new(true),
	}}})
}

func args(words ...string) option {
	return func(w *workload.Workload) { w.Template.Spec.Containers[0].Args = words }
}

func image(name string) option {
	return func(w *workload.Workload) { w.Template.Spec.Containers[0].Image = name }
}

func startAt(ordinal int) option { return func(w *workload.Workload) { w.Start = ordinal } }

func owner(kind string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{Kind: kind, Name: "main", Controller: new(true)}}
}

func ownedBy(kind string) option {
	return func(w *workload.Workload) { w.OwnerReferences = owner(kind) }
}

// editedAgo says when a key was last written.
func editedAgo(key string, age time.Duration) []metav1.ManagedFieldsEntry {
	return []metav1.ManagedFieldsEntry{{Time: &metav1.Time{Time: now.Add(-age)}, FieldsV1: metav1.NewFieldsV1(`{"f:` + key + `":{}}`)}}
}

// edit changes the last workload, and leaves its pods as they are.
func edit(change option) step { return func(c *cluster) { change(c.workloads[len(c.workloads)-1]) } }

func scaled(replicas int) step { return edit(func(w *workload.Workload) { w.Replicas = replicas }) }

func editPod(name string, change func(*corev1.Pod)) step {
	return func(c *cluster) {
		change(c.pods[slices.IndexFunc(c.pods, func(pod *corev1.Pod) bool { return pod.Name == name })])
	}
}

func started(name string, ago time.Duration) step {
	return editPod(name, func(pod *corev1.Pod) {
		running := &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(now.Add(-ago))}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "controller", Ready: true, State: corev1.ContainerState{Running: running}}}
	})
}

func pending(name string) step {
	return editPod(name, func(pod *corev1.Pod) { pod.Status = corev1.PodStatus{Phase: corev1.PodPending} })
}

// unready gives a pod the condition that its node's loss does. Its containers stay as their kubelet last reported them.
func unready(name string, ago time.Duration) step {
	return editPod(name, func(pod *corev1.Pod) {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(now.Add(-ago))}}
	})
}

// failingProbe has the kubelet report the pod's container as not ready.
func failingProbe(name string, ago time.Duration) step {
	return func(c *cluster) {
		unready(name, ago)(c)
		editPod(name, func(pod *corev1.Pod) { pod.Status.ContainerStatuses[0].Ready = false })(c)
	}
}

func crashed(name string, ago time.Duration) step {
	return func(c *cluster) {
		failingProbe(name, ago)(c)
		editPod(name, func(pod *corev1.Pod) {
			pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
		})(c)
	}
}

// graceEnded deletes a pod with a grace period that ended that long ago.
func graceEnded(name string, ago time.Duration) step {
	return editPod(name, func(pod *corev1.Pod) { pod.DeletionTimestamp = &metav1.Time{Time: now.Add(-ago)} })
}

func podEnv(name, variable, value string) step {
	return editPod(name, func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Env = append(pod.Spec.Containers[0].Env, corev1.EnvVar{Name: variable, Value: value})
	})
}

func deleted(name string) step {
	return func(c *cluster) {
		c.pods = slices.DeleteFunc(c.pods, func(pod *corev1.Pod) bool { return pod.Name == name })
	}
}

func askKey(c *cluster) { c.query.Key = &types.NamespacedName{Namespace: "ci", Name: "run"} }

// claim is what a Lease says.
type claim struct {
	holder        string
	duration, age time.Duration
}

func (l claim) aged(age time.Duration) claim {
	l.age = age
	return l
}

func (c *cluster) addLease(name string, l claim) *coordinationv1.Lease {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: coordinationv1.LeaseSpec{
		HolderIdentity: &l.holder, LeaseDurationSeconds: new(int32(l.duration.Seconds())), RenewTime: &metav1.MicroTime{Time: now.Add(-l.age)},
	}}
	c.leases = append(c.leases, lease)
	return lease
}

func lease(name string, l claim) step { return func(c *cluster) { c.addLease(name, l) } }

func patchedIdentity(host string) string { return host + "_everyshard1-k3j2h.1" }

// slot adds the heartbeat of a patched process that may be silent for a minute.
func slot(host string, age time.Duration, member claims.Member) step {
	return func(c *cluster) {
		member.Identity, member.State, member.LeaseDurationSeconds = patchedIdentity(host), cmp.Or(member.State, claims.Running), 60
		lease := c.addLease(fmt.Sprint("everyshard-member-", len(c.leases)), claim{})
		if err := (codec.Codec{}).Encode(claims.Lease{Member: &member}, "", lease); err != nil {
			panic(err)
		}
		lease.Spec.RenewTime.Time = now.Add(-age)
	}
}
