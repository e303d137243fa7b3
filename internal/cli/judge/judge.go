package judge

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/everyshard/everyshard/internal/cli/judge/argocd"
	"github.com/everyshard/everyshard/internal/cli/judge/draft"
	"github.com/everyshard/everyshard/internal/cli/judge/leasemode"
	"github.com/everyshard/everyshard/internal/cli/judge/statefulset"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

// NoLeaseError says that there is no fleet, and that a Deployment will make one if its pods take a Lease.
type NoLeaseError struct{ error }

// Report judges every fleet of the snapshot. It is an error if there is none, or if the first one of a given name cannot be judged.
func Report(s *snapshot.Snapshot) (*report.Report, error) {
	var fleets []judged
	var leaseless []string
	elections := leasemode.Elections{}
	for _, w := range s.Workloads {
		found, err := fleetsOf(w, s, elections)
		switch {
		case err != nil && s.Name != "" && len(fleets) == 0:
			return nil, err
		case err != nil:
			found = []judged{{Fleet: unknown(w.Workload, err, s.Now), workload: w.Workload}}
		case len(found) == 0 && w.Elector != nil && w.Elector.Program.Spec != nil && w.Kind == workload.Deployment && w.Replicas > 0:
			leaseless = append(leaseless, w.Namespace+"/"+w.Name)
		}
		fleets = append(fleets, found...)
	}
	var notes []string
	if len(leaseless) > 0 {
		notes = append(notes, fmt.Sprintf("no Lease leads to %s, which status has left out. A workload that sets %s is a Knative controller that cannot elect, or a program that has no need to",
			words.ListedSome("Deployment", leaseless), workload.SystemNamespace))
	}
	if len(fleets) == 0 && len(leaseless) > 0 {
		return nil, NoLeaseError{errNoFleet(s, notes)}
	} else if len(fleets) == 0 {
		return nil, errNoFleet(s, notes)
	}
	checkSharing(fleets)
	var all []*report.Fleet
	for _, f := range fleets {
		all = append(all, f.Fleet)
	}
	r := report.New(withoutReplacedSets(all))
	r.Time, r.Notes = s.Now, notes
	return r, nil
}

func fleetsOf(w snapshot.Workload, s *snapshot.Snapshot, elections leasemode.Elections) (fleets []judged, _ error) {
	if w.Err != nil {
		return nil, w.Err
	}
	for _, c := range w.Controllers {
		f := statefulset.Judge(c, s.Key, s.Now)
		if c.Election != nil {
			elections.CheckStatefulSet(f, c.Election)
		}
		fleets = append(fleets, judged{Fleet: f.Finish(), workload: w.Workload, program: &c.Program})
	}
	for _, a := range w.ArgoCD {
		f, err := argocd.Judge(a, s.Query, s.Now)
		if err != nil {
			return nil, err
		}
		fleets = append(fleets, judged{Fleet: f.Finish(), workload: w.Workload, argoCD: a})
	}
	if e := w.Elector; e != nil {
		if f := elections.Judge(w.Workload, e, s.Key); f != nil {
			fleets = append(fleets, judged{Fleet: f.Finish(), workload: w.Workload})
			if e.Program.Spec != nil {
				fleets[0].program = &e.Program
			}
		}
		if f := elections.JudgeOperator(w.Workload, e, s.Key); f != nil {
			fleets = append(fleets, judged{Fleet: f.Finish(), workload: w.Workload})
		}
	}
	return fleets, nil
}

func unknown(w *workload.Workload, err error, now time.Time) *report.Fleet {
	f := draft.New(w, "", now)
	f.Error = err.Error()
	if w.Kind == workload.Deployment && w.RunsArgoCD() {
		f.Mode = report.ArgoCD
	}
	return f.Fleet
}

func errNoFleet(s *snapshot.Snapshot, notes []string) error {
	const none = "no StatefulSet runs a Knative controller or Argo CD's, and no Deployment is seen to, in "
	var err error
	switch {
	case s.Name != "" && len(s.Workloads) > 0 && s.Workloads[0].Kind == workload.StatefulSet:
		return fmt.Errorf("StatefulSet %s/%s has no pod that reconciles every key, and is not sharded by ordinal", s.Namespace, s.Name)
	case s.Name != "" && len(s.Workloads) > 0:
		return fmt.Errorf("no Lease of a Knative bucket leads to Deployment %s/%s, or a StatefulSet has replaced it. "+
			"If it is a Knative controller, check that its pods run, and read their logs (kubectl logs deployment/%[2]s -n %[1]s). "+
			"An operator on controller-runtime is shown once it sets EVERYSHARD_CONTROLLERS", s.Namespace, s.Name)
	case s.Name != "":
		err = fmt.Errorf("%s %q not found in namespace %s: check the name and -n", cmp.Or(s.Kind, "StatefulSet or Deployment"), s.Name, s.Namespace)
	case s.Namespace == "":
		err = errors.New(none + "any namespace")
	default:
		err = errors.New(none + "namespace " + s.Namespace + ": choose another with -n, or all with -A")
	}
	for _, note := range notes {
		err = fmt.Errorf("%w. Note: %s", err, note)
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
