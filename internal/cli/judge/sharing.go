package judge

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

// Each fleet gives a key one owner among its own pods. Two fleets that run one controller and know nothing of each other give it two.

// judged is a fleet's report, with the settings that decide which keys it has. It has a program or an argoCD, or neither if it could not be read.
type judged struct {
	*report.Fleet
	workload *workload.Workload
	program  *snapshot.Program
	argoCD   *snapshot.ArgoCD
}

func (f judged) String() string {
	return fmt.Sprintf("%s %s/%s", f.workload.Kind, f.Namespace, f.workload.Name)
}

// isActive reports whether the fleet has a pod that runs.
func (f judged) isActive() bool {
	return slices.ContainsFunc(f.Pods, func(p report.Pod) bool { return p.Status == "Running" || p.Status == "NotReady" })
}

// checkSharing tells each fleet of the others that have its keys, or may.
func checkSharing(fleets []judged) {
	fleets = slices.DeleteFunc(slices.Clone(fleets), func(f judged) bool { return !f.isActive() })
	for _, f := range fleets {
		var certain, possible []string
		for _, other := range fleets {
			switch why, isCertain := f.sharesKeysWith(other); {
			case why == "":
			case isCertain:
				certain = append(certain, other.String()+" "+why)
			default:
				possible = append(possible, other.String())
			}
		}
		if len(certain) > 0 {
			f.Problems = append(f.Problems, report.Problem{
				Code: report.SharedKeys, Message: "work is done twice, by workloads that know nothing of each other: " + words.Some(words.Distinct(certain)),
				Fix: "keep one of the workloads and scale the others to 0, or have each watch namespaces of its own",
			})
		}
		if len(possible) > 0 {
			f.Notes = append(f.Notes, fmt.Sprintf("this controller also runs in %s, with Leases of its own or none. Unless each watches other objects, every key has an owner in each",
				words.Some(words.Distinct(possible))))
		}
	}
}

// sharesKeysWith returns what shows that another fleet has some of this one's keys. It is empty if nothing does.
func (f judged) sharesKeysWith(other judged) (why string, certain bool) {
	switch {
	case f.workload == other.workload:
	case f.argoCD != nil && other.argoCD != nil:
		return sharedApps(f.argoCD, other.argoCD), true
	case f.program != nil && other.program != nil && f.runsSameProgramAs(other) && !f.isJudgedWith(other):
		return f.sharedScope(other)
	}
	return "", false
}

func sharedApps(a, b *snapshot.ArgoCD) (why string) {
	// Their own judge reports a StatefulSet beside the Deployment that replaces it, and the parts of one install make one fleet.
	if a.Namesake == b.Workload || b.Namesake == a.Workload || a.Layout == snapshot.DynamicStatefulSet || b.Layout == snapshot.DynamicStatefulSet {
		return ""
	} else if a.Namespace == b.Namespace {
		return "also manages the apps and clusters of namespace " + a.Namespace
	}
	ours := map[string]bool{}
	for _, app := range a.Apps {
		ours[app.Key()] = !app.Skipped
	}
	if i := slices.IndexFunc(b.Apps, func(app snapshot.App) bool { return ours[app.Key()] }); i >= 0 {
		return "also manages app " + b.Apps[i].Key()
	}
	return ""
}

// runsSameProgramAs goes by the reconcilers' names where both fleets show them. Programs may share a short name, such as
// "webhook.certificates", so that counts only with the same image. A name that has a Go package's path counts in any.
func (f judged) runsSameProgramAs(other judged) bool {
	ours, theirs := f.program.Spec, other.program.Spec
	sameImage := workload.Repository(ours.Image) == workload.Repository(theirs.Image) && slices.Equal(ours.Command[:min(1, len(ours.Command))], theirs.Command[:min(1, len(theirs.Command))])
	if len(f.Reconcilers) == 0 || len(other.Reconcilers) == 0 {
		return sameImage && (f.Component == "" || other.Component == "" || strings.EqualFold(f.Component, other.Component))
	}
	return slices.ContainsFunc(f.Reconcilers, func(r report.Reconciler) bool {
		return (sameImage || strings.Count(r.Name, ".") > 3) && slices.ContainsFunc(other.Reconcilers, func(o report.Reconciler) bool { return o.Name == r.Name })
	})
}

// isJudgedWith reports whether the fleets compete for the same Leases, or have been reported as one controller in two modes.
func (f judged) isJudgedWith(other judged) bool {
	hasTwoModes := func(f judged) bool {
		return slices.ContainsFunc(f.Problems, func(p report.Problem) bool { return p.Code == report.TwoModes })
	}
	return f.program.Namespace == other.program.Namespace && (len(f.Reconcilers) > 0 && len(other.Reconcilers) > 0 || hasTwoModes(f) && hasTwoModes(other))
}

// sharedScope decides whether two fleets of one program watch the same objects. Most programs watch
// every namespace, but some watch only their own, or go by a setting that is unknown here.
func (f judged) sharedScope(other judged) (why string, certain bool) {
	ours, theirs := f.program, other.program
	switch {
	case ours.Scope != "" && theirs.Scope != "" && ours.Scope != theirs.Scope:
		return "", false
	case f.isTekton() && other.isTekton():
		return "runs Tekton's controller too, which watches every namespace unless --namespace names one", true
	case ours.Namespace == theirs.Namespace && f.Namespace == other.Namespace && haveSameSettings(ours.Spec, theirs.Spec):
		return "runs the same program with the same settings", true
	}
	return "runs the same program", false
}

func (f judged) isTekton() bool {
	return strings.EqualFold(f.Component, "tekton-pipelines-controller") || strings.Contains(f.program.Spec.Image, "tektoncd/pipeline/cmd/controller")
}

// haveSameSettings compares all but the settings that choose how a program's pods divide its keys.
func haveSameSettings(a, b *corev1.Container) bool {
	settings := func(c *corev1.Container) corev1.Container {
		return corev1.Container{
			EnvFrom: c.EnvFrom,
			Args:    append([]string{}, slices.DeleteFunc(slices.Concat(c.Command, c.Args), func(word string) bool { return strings.Contains(word, "-disable-ha") })...),
			Env: append([]corev1.EnvVar{}, slices.DeleteFunc(slices.Clone(c.Env), func(v corev1.EnvVar) bool {
				return strings.HasPrefix(v.Name, "STATEFUL_") || strings.HasPrefix(v.Name, "EVERYSHARD_")
			})...),
		}
	}
	// A mounted file, or the pod's own labels, could set the two apart.
	mayDiffer := len(a.VolumeMounts)+len(b.VolumeMounts) > 0 || slices.ContainsFunc(a.Env, func(v corev1.EnvVar) bool {
		return v.ValueFrom != nil && v.ValueFrom.FieldRef != nil && strings.HasSuffix(v.ValueFrom.FieldRef.FieldPath, "]")
	})
	return !mayDiffer && reflect.DeepEqual(settings(a), settings(b))
}
