// Package judge works out from a snapshot who owns each bucket or shard, and what is wrong.
// A package under it judges each kind of fleet. None of them does I/O or reads a clock.
//
// A judge sees pods and Leases, not reconciles. A running pod that is no member is taken to be
// unpatched, and a member that froze moments ago still counts until its peers find it silent.
package judge

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/everyshard/everyshard/internal/cli/judge/argocd"
	"github.com/everyshard/everyshard/internal/cli/judge/draft"
	"github.com/everyshard/everyshard/internal/cli/judge/leasemode"
	"github.com/everyshard/everyshard/internal/cli/judge/statefulset"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

// Report judges every fleet of the snapshot. It is an error if there is none, or if the first one of a given name cannot be judged.
func Report(s *snapshot.Snapshot) (*report.Report, error) {
	var fleets []*report.Fleet
	elections := leasemode.Elections{}
	for _, w := range s.Workloads {
		judged, err := fleetsOf(w, s.Query, elections)
		if err != nil && s.Name != "" && len(fleets) == 0 {
			return nil, err
		} else if err != nil {
			judged = []*report.Fleet{unknown(w.Workload, err)}
		}
		fleets = append(fleets, judged...)
	}
	if len(fleets) == 0 {
		return nil, errNoFleet(s)
	}
	return report.New(withoutReplacedSets(fleets)), nil
}

func fleetsOf(w snapshot.Workload, query snapshot.Query, elections leasemode.Elections) (fleets []*report.Fleet, _ error) {
	if w.Err != nil {
		return nil, w.Err
	}
	for _, c := range w.Controllers {
		f := statefulset.Judge(c, query.Key)
		if c.Election != nil {
			elections.CheckStatefulSet(f, c.Election)
		}
		fleets = append(fleets, f.Fleet)
	}
	for _, a := range w.ArgoCD {
		f, err := argocd.Judge(a, query)
		if err != nil {
			return nil, err
		}
		fleets = append(fleets, f.Fleet)
	}
	if w.Election != nil {
		if f := elections.Judge(w.Workload, w.Election, query.Key); f != nil {
			fleets = append(fleets, f.Fleet)
		}
	}
	return fleets, nil
}

func unknown(w *workload.Workload, err error) *report.Fleet {
	f := draft.New(w, "")
	f.Error = err.Error()
	if w.Kind == workload.Deployment && w.RunsArgoCD() {
		f.Mode = report.ArgoCD
	}
	return f.Fleet
}

func errNoFleet(s *snapshot.Snapshot) error {
	const none = "no StatefulSet runs a Knative controller or Argo CD's, and no Deployment is seen to, in "
	var err error
	switch {
	case s.Name != "" && len(s.Workloads) > 0:
		return fmt.Errorf("no Lease of a Knative bucket leads to Deployment %s/%s, or a StatefulSet has replaced it. "+
			"If it is a Knative controller, check that its pods run, and read their logs (kubectl logs deployment/%[2]s -n %[1]s)", s.Namespace, s.Name)
	case s.Name != "":
		err = fmt.Errorf("%s %q not found in namespace %s: check the name and -n", cmp.Or(s.Kind, "StatefulSet or Deployment"), s.Name, s.Namespace)
	case s.Namespace == "":
		err = errors.New(none + "any namespace")
	default:
		err = errors.New(none + "namespace " + s.Namespace + ": choose another with -n, or all with -A")
	}
	if s.DeploymentsErr != nil {
		err = fmt.Errorf("%w. The controller may be a Deployment, which this account may not read", err)
	}
	return err
}

// withoutReplacedSets drops a StatefulSet that has no pods beside a Deployment of its name in Lease mode.
// The advice to scale it up would have every key reconciled twice.
func withoutReplacedSets(fleets []*report.Fleet) []*report.Fleet {
	return slices.DeleteFunc(slices.Clone(fleets), func(set *report.Fleet) bool {
		return set.StatefulSet != "" && set.Replicas == 0 && len(set.Pods) == 0 && slices.ContainsFunc(fleets, func(d *report.Fleet) bool {
			return d.Namespace == set.Namespace && d.Deployment == set.StatefulSet && len(d.Reconcilers) > 0
		})
	})
}
