package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/everyshard/everyshard/test/conformance/controlplane"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// Controller is a program that shards by Knative's config-leader-election ConfigMap, and in a
// StatefulSet by its STATEFUL_* variables; or an operator on controller-runtime. Binary, Write and Parse are required.
//
// Each pod is a process on this machine, so the program must tolerate its ports being taken, or be told
// to listen on none. It finds the API server through $KUBECONFIG, and its namespace in $SYSTEM_NAMESPACE.
type Controller struct {
	// Binary is the path of the program.
	Binary string
	// Args are its arguments, and Env its further variables. As in a pod, $(NAME) is expanded in both.
	Args []string
	Env  map[string]string

	// Write creates the object with the given name, or changes it so that it is reconciled again.
	// It is called for each of about 100 objects every second or so.
	Write func(ctx context.Context, site Site, name string) error
	// Parse reads a line of the program's output, and reports whether it tells of the start or end of
	// a reconcile. Only a pod that believes the key its own may report one. Calls are concurrent.
	Parse func(line string) (Event, bool)
	// Setup, if set, creates what else the program needs. It is called once for each namespace,
	// so it must tolerate cluster-scoped objects, such as CRDs, that exist already.
	Setup func(ctx context.Context, site Site) error
	// ReadyLine is part of the line that the program prints once it has started. The default is sharedmain's,
	// or for an operator the line with which client-go begins an election.
	ReadyLine string

	// Rules are granted cluster-wide. Without any, the program may use Leases, and read and
	// update ConfigMaps, in its own namespace.
	Rules []rbacv1.PolicyRule
	// ReadsStatefulSet lets the program watch its own StatefulSet. Only then is it scaled down:
	// otherwise it cannot tell a pod that is gone from one that is restarting.
	ReadsStatefulSet bool
	// DeclaresReplicas sets STATEFUL_REPLICA_COUNT, and keeps it in step with the replica count.
	DeclaresReplicas bool

	// Deployment runs it as one, in Lease mode, with no STATEFUL_* variable. The two fields above must then be false.
	Deployment bool
	// Operator has the names of the controllers to shard, in an operator on controller-runtime. It runs as a Deployment,
	// and is sharded by key, since the objects have one namespace. It must elect its leader in $SYSTEM_NAMESPACE.
	Operator []string

	// Window is the time in which a pod reconciles all of its objects after they are written.
	// The default is five seconds. All waits are multiples of it.
	Window time.Duration
}

// Site is where one StatefulSet or Deployment of the controller runs.
type Site struct {
	Namespace string
	// Config and Client are the administrator's.
	Config *rest.Config
	Client kubernetes.Interface
}

// Event is the start or the end of a reconcile.
type Event struct {
	// Key is "namespace/name", or "name" for a cluster-scoped object.
	Key   string
	Ended bool
	// Time is when the program says it happened. The time of reading would not do: lines from
	// different processes overtake each other.
	Time time.Time
}

// CheckController checks [Coverage], [Exclusivity], [Balance], [StockAgreement], [Movement], [Drain] and [Freshness].
//
// It runs one StatefulSet after another, each in a new namespace: 3 buckets on 3 replicas; 2 on 4; and
// 8 on 3, which is scaled to 4, has pod 0 deleted, and with ReadsStatefulSet is scaled back. After each
// step it waits for the fleet to settle. The control plane must have a controller manager.
//
// A Deployment has 2 buckets on 4 replicas; and 8 on 1, which is scaled to 2 and 3, has its first pod
// deleted, and is scaled back to 2. [StockAgreement] does not apply to it.
//
// Last, for [Freshness], one of two pods is taken away while the other's watches are late. That
// needs a Deployment or ReadsStatefulSet, since otherwise no key passes to a running pod.
func CheckController(ctx context.Context, plane *controlplane.ControlPlane, c Controller) Report {
	c, err := c.complete()
	if err != nil {
		return Report{Err: err}
	}
	if !plane.HasControllerManager() {
		return Report{Err: errors.New("the control plane has no kube-controller-manager to scale StatefulSets: install micromamba and unset KUBEBUILDER_ASSETS")}
	}
	type run struct {
		size    Size
		changes []step
	}
	changes := []step{scaleTo(4), deleteFirstPod}
	if c.ReadsStatefulSet {
		changes = append(changes, scaleTo(3))
	}
	runs := []run{{Size{2, 4}, nil}, {Size{3, 3}, nil}, {Size{8, 3}, changes}}
	if c.Deployment {
		// Pods that start together share the Leases by luck.
		runs = []run{{Size{2, 4}, nil}, {Size{8, 1}, []step{scaleTo(2), scaleTo(3), deleteFirstPod, scaleTo(2)}}}
	}
	var report Report
	for _, run := range runs {
		results, err := runFleet(ctx, plane, c, run.size, run.changes)
		report.Results = append(report.Results, results...)
		if err != nil {
			report.Err = err
			return report
		}
	}
	if c.Deployment || c.ReadsStatefulSet {
		results, err := checkFreshness(ctx, plane, c)
		report.Results, report.Err = append(report.Results, results...), err
	}
	return report
}

// complete checks the settings and fills in the defaults.
func (c Controller) complete() (Controller, error) {
	if len(c.Operator) > 0 {
		// Releases of client-go differ in the case of the first letter.
		c.Deployment, c.ReadyLine = true, cmp.Or(c.ReadyLine, "ttempting to acquire leader lease")
	}
	switch {
	case c.Binary == "":
		return c, errors.New("the Controller has no Binary: give the path of the built program")
	case c.Write == nil:
		return c, errors.New("the Controller has no Write: give a function that creates or changes an object, such as one from WriteConfigMaps")
	case c.Parse == nil:
		return c, errors.New("the Controller has no Parse: give a function that reads the program's output, such as one from ParseKnativeLog")
	case c.Deployment && (c.ReadsStatefulSet || c.DeclaresReplicas):
		return c, errors.New("the Controller is a Deployment, which has no StatefulSet to read and no count to declare: unset ReadsStatefulSet and DeclaresReplicas")
	case c.Window != 0 && c.Window < roundPeriod:
		return c, fmt.Errorf("the Controller's Window is %v: give at least %v, or leave it out", c.Window, roundPeriod)
	}
	binary, err := filepath.Abs(c.Binary)
	if err == nil {
		_, err = exec.LookPath(binary)
	}
	if err != nil {
		return c, fmt.Errorf("the Controller's Binary cannot be run, so build it first: %w", err)
	}
	c.Binary, c.ReadyLine, c.Window = binary, cmp.Or(c.ReadyLine, rig.ReadyLine), cmp.Or(c.Window, 5*time.Second)
	return c, nil
}
