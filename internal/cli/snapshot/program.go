package snapshot

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/knative/bucket"
)

const configMapVariable = "CONFIG_LEADERELECTION_NAME"

// Program has the settings of a Knative controller that do not depend on its mode, as a new pod would get them.
type Program struct {
	// Spec is nil if no container is known to be the controller.
	Spec *corev1.Container
	// Namespace has the ConfigMap and the Leases, and is part of each bucket's name.
	Namespace     string
	ConfigMapName string
	// ConfigMap is nil if there is none. In Lease mode it is also nil if it may not be read.
	ConfigMap *corev1.ConfigMap
	// Scope is the value of --namespace, by which Tekton's programs are confined to one.
	Scope string
	// DisablesHA means that every pod reconciles every key.
	DisablesHA bool
}

func newProgram(template workload.Instance, env *workload.Env) Program {
	return Program{
		Spec:          template.Container,
		Namespace:     cmp.Or(env.Get(workload.SystemNamespace), template.Pod.Namespace),
		ConfigMapName: cmp.Or(env.Get(configMapVariable), "config-leader-election"),
		Scope:         env.GoFlag("namespace").Last(),
		DisablesHA:    env.DisablesHA(),
	}
}

func (p *Program) setting(key string) (text string, set bool) {
	if p.ConfigMap != nil {
		text, set = p.ConfigMap.Data[key]
	}
	return text, set
}

// ConfiguredBuckets returns the count that a starting pod would read.
func (p *Program) ConfiguredBuckets() (int, error) {
	text, set := p.setting("buckets")
	if !set {
		return 1, nil
	}
	count, err := strconv.ParseUint(text, 10, 32)
	if err != nil || count < 1 || count > bucket.Max {
		return 0, fmt.Errorf("buckets is %.40q in ConfigMap %s, so no pod can start", text, p.ConfigMapName)
	}
	return int(count), nil
}

// DefaultRetryPeriod is Knative's.
const DefaultRetryPeriod = 10 * time.Second

// RetryPeriod returns the period that a starting pod would read. It fails if any of the timings cannot be read.
func (p *Program) RetryPeriod() (time.Duration, error) {
	period := DefaultRetryPeriod
	// Knative reads the older spellings too, and the newer ones win.
	for _, key := range []string{"leaseDuration", "lease-duration", "renewDeadline", "renew-deadline", "retryPeriod", "retry-period"} {
		if text, set := p.setting(key); set {
			value, err := time.ParseDuration(text)
			if err != nil {
				return period, fmt.Errorf("%s is %.40q in ConfigMap %s, so no pod can start", key, text, p.ConfigMapName)
			} else if key == "retryPeriod" || key == "retry-period" {
				period = value
			}
		}
	}
	return period, nil
}

// Elector is a workload that may be a Knative controller in Lease mode, or a sharded operator.
type Elector struct {
	// Operator is nil unless the template names controllers to shard.
	Operator *Operator
	Program  Program
	Election *Election
	// Evident means that the workload is taken for a controller even while it holds no Lease.
	// SYSTEM_NAMESPACE alone is no evidence, because programs that elect nobody set that too.
	Evident bool
	// Unelected has the names of the pods whose own command line turns leader election off.
	Unelected []string
	// MayElect is what RBAC lets the pods do. It is asked only if none of them holds a Lease.
	MayElect Answer
}

// NewElector returns as much of an elector as its template shows. named says that the operator asked for this workload.
func NewElector(w *workload.Workload, sources workload.Sources, named bool) (*Elector, error) {
	operator, err := newOperator(w, sources, named)
	if err != nil {
		return nil, err
	}
	for _, c := range w.Template.Spec.Containers {
		declares := workload.MentionsDisableHA(c) || workload.EntryIndex(&c, configMapVariable) >= 0
		// The sources of envFrom are read only on some evidence, since many workloads have them.
		if !workload.IsKnative(c) && (len(c.EnvFrom) == 0 || !declares && !named) {
			continue
		}
		template := w.FromTemplate(c.Name, w.Start)
		env := sources.Env(template)
		if env.Get(workload.SystemNamespace) != "" || workload.IsKnative(c) {
			return &Elector{Operator: operator, Program: newProgram(template, env), Evident: declares || named}, env.Err()
		}
	}
	return &Elector{Operator: operator, Program: Program{Namespace: w.Namespace}}, nil
}

// Join gives the elector its election, once its ConfigMap has been read, and reads the command lines of the workload's pods.
func (e *Elector) Join(election *Election, w *workload.Workload, sources workload.Sources) {
	if e.Election = election; e.Program.Spec == nil {
		return
	}
	period, _ := e.Program.RetryPeriod() // A judge reports a malformed one.
	election.RetryPeriod = max(election.RetryPeriod, period)
	for _, i := range w.Instances(w.Own(election.Pods), e.Program.Spec.Name) {
		if i.Running && sources.Env(i).DisablesHA() {
			e.Unelected = append(e.Unelected, i.Name)
		}
	}
}
