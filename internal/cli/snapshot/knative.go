package snapshot

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// Container is a container of a StatefulSet that sets the variables of Knative's StatefulSet mode.
type Container struct {
	Set  *workload.Workload
	Name string
	// Template has the settings that a new pod would get.
	Template KnativePod
	Pods     []KnativePod
	Program
	// Domain is empty if neither the pods nor the operator named it.
	Domain string
	// MayUseLeases and MayWatchSet are what RBAC lets the pods do. They are asked only if no pod is a member.
	MayUseLeases, MayWatchSet Answer
	// Election is nil if the template selects Lease mode.
	Election *Election
}

// Answer is the result of an access review.
type Answer int

// The answers. A review is Unanswered if the account may not ask.
const (
	Unanswered Answer = iota
	Granted
	Denied
)

// KnativePod is a pod with its variables, parsed as its process would parse them.
type KnativePod struct {
	workload.Instance
	Stateful compat.Stateful
	// LeaseMode is why the variables do not select StatefulSet mode, if they do not.
	LeaseMode error
	Options   compat.Options
	Malformed []*compat.VariableError
	// DisablesHA is as in a [Program].
	DisablesHA bool
}

func newKnativePod(i workload.Instance, env *workload.Env) (KnativePod, error) {
	p := KnativePod{Instance: i, DisablesHA: env.DisablesHA()}
	p.Stateful, p.LeaseMode = compat.ParseStateful(env.Lookup)
	p.Options, p.Malformed = compat.ParseOptions(env.Lookup)
	return p, env.Err()
}

// NewContainer returns as much of a container as its variables show.
func NewContainer(set *workload.Workload, name string, pods []workload.Pod, sources workload.Sources, domain string) (c *Container, err error) {
	template := set.FromTemplate(name, set.Start)
	env := sources.Env(template)
	c = &Container{Set: set, Name: name, Program: newProgram(template, env), Domain: cmp.Or(env.Get("CLUSTER_DOMAIN"), domain)}
	if c.Template, err = newKnativePod(template, env); err != nil {
		return nil, err
	}
	for _, i := range set.Instances(pods, name) {
		pod, err := newKnativePod(i, sources.Env(i))
		if err != nil {
			return nil, fmt.Errorf("pod %s: %w", i.Name, err)
		}
		c.Pods = append(c.Pods, pod)
	}
	return c, nil
}

// Controller is a Knative controller in StatefulSet mode: a container, and the record that its patched pods write.
type Controller struct {
	*Container
	// Record is nil if no patched pod has written one.
	Record *Record
	// Stalled means that the record lists running pods, and that a second look showed none of them writing it.
	Stalled bool
	// Rivals are the container as other records describe it. Its pods are split between
	// several Leases while a rollout changes the component's name or the group.
	Rivals []*Controller
}

// Record is a fleet's record and the Lease that has it.
type Record struct {
	*ordinal.Record
	ID    ordinal.FleetID
	Lease *coordinationv1.Lease
}

// Written returns when a member last wrote the record.
func (r *Record) Written() time.Time { return renewedAt(r.Lease) }

// DefaultDomain is the cluster's domain unless something shows another.
const DefaultDomain = "cluster.local"

// Names returns the bucket names that the pod's settings give.
func (c *Controller) Names(pod KnativePod, buckets int) ordinal.Names {
	domain := c.Domain
	if domain == "" && c.Record != nil {
		_, rest, _ := strings.Cut(c.Record.Names.Suffix, "."+c.Namespace+".svc.")
		domain, _, _ = strings.Cut(rest, ":")
	}
	prefix, suffix := pod.Stateful.NameParts(c.Namespace, cmp.Or(domain, DefaultDomain))
	return ordinal.Names{Prefix: prefix, Suffix: suffix, Buckets: buckets}
}

// Entry returns the pod's entry in the record, or nil.
func (c *Controller) Entry(pod KnativePod) *ordinal.Member {
	if c.Record == nil || pod.LeaseMode != nil || pod.Options.Disable {
		return nil
	}
	return c.Record.Member(pod.Stateful.Ordinal)
}

// LiveMember returns the pod's entry if the pod runs and is taken to be writing the record.
func (c *Controller) LiveMember(pod KnativePod) *ordinal.Member {
	if m := c.Entry(pod); m != nil && m.Live() && pod.Running && !c.Stalled {
		return m
	}
	return nil
}

// MemberPods returns the names of the live members.
func (c *Controller) MemberPods() (names []string) {
	for _, pod := range c.Pods {
		if c.LiveMember(pod) != nil {
			names = append(names, pod.Name)
		}
	}
	return names
}
