// Package status is the status command.
package status

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/internal/cli/exit"
	"github.com/everyshard/everyshard/internal/cli/judge"
	"github.com/everyshard/everyshard/internal/cli/kube"
	"github.com/everyshard/everyshard/internal/cli/output"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/report/render"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/snapshot/read"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

type options struct {
	*kube.Flags
	query                snapshot.Query
	allNamespaces, watch bool
	interval, wait       time.Duration
	key                  string
}

// Command returns everyshard status.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [NAME | statefulset/NAME | deployment/NAME]",
		Short: "Show who owns each bucket, and what is wrong",
		Long: `Show each bucket's owner, each pod and the replica count, then each problem with
its fix. A bucket is a share of a controller's keys. It works on Knative controllers
in a StatefulSet or a Deployment, patched or not, on Argo CD's application controller,
and on a Deployment that sets EVERYSHARD_CONTROLLERS. With no name it shows all of
those in the namespace. It changes nothing.

The exit status is 0 if nothing is wrong, 1 on a problem, and 2 if it cannot tell.
With --wait it is 0 only if the rollout has also ended, every pod is Ready and has
had time to join, and nothing is due to move. An error ends --wait or --watch only
in the first look. Workloads that share keys are found within one report, so use -A.

It needs to get and list StatefulSets, Deployments, pods and Leases, and to get
ConfigMaps and any Secret that supplies a setting. For Argo CD it lists Secrets and,
if it may, Applications. It checks the pods' own permissions if it may create
LocalSubjectAccessReviews. Credentials are never printed.`,
		Example: `  # Check every sharded controller in the cluster
  everyshard status -A

  # Follow a rollout
  everyshard status tekton-pipelines-controller -n tekton-pipelines --watch

  # In a pipeline: wait for the rollout to end, and for every bucket to be in place
  everyshard status tekton-pipelines-controller -n tekton-pipelines --wait 5m

  # Which pod reconciles this PipelineRun?
  everyshard status tekton-pipelines-controller -n tekton-pipelines --key ci/build-x7k2p

  # Which of Argo CD's pods has this app?
  everyshard status -n argocd --argocd-app guestbook`,
		Args: func(cmd *cobra.Command, args []string) error { return cannotTell(cobra.MaximumNArgs(1)(cmd, args)) },
	}
	// A script must not take a mistyped flag for a problem in the fleet.
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return cannotTell(cmd.Root().FlagErrorFunc()(cmd, err)) })
	o := &options{Flags: kube.AddFlags(cmd)}
	cmd.ValidArgsFunction = o.CompleteWorkload(workload.StatefulSet, workload.Deployment)
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "look in every namespace")
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "print the status again whenever it changes, until interrupted")
	cmd.Flags().DurationVar(&o.wait, "wait", 0, "wait this long at most for the fleets to settle: no problem, rollout or move")
	cmd.Flags().DurationVar(&o.interval, "interval", 2*time.Second, "how often --watch and --wait look")
	cmd.Flags().StringVar(&o.key, "key", "", "also say which bucket and pod own this NAMESPACE/NAME")
	cmd.Flags().StringVar(&o.query.ClusterDomain, "cluster-domain", "", "DNS domain in unpatched pods' bucket names (default cluster.local)")
	cmd.Flags().BoolVar(&o.query.ArgoCDPatched, "argocd-patched", false, "take Argo CD's controller to be patched, which status cannot see unless it writes Leases")
	cmd.Flags().StringVar(&o.query.ArgoCDCluster, "argocd-cluster", "", "also say which of Argo CD's pods has the cluster with this name or URL")
	cmd.Flags().StringVar(&o.query.ArgoCDApp, "argocd-app", "", "also say which of Argo CD's pods has this [NAMESPACE/]NAME of an Application")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		last, err := o.run(cmd, args)
		if err != nil {
			return cannotTell(err)
		}
		return o.outcome(last, cmd.Context().Err() != nil)
	}
	return cmd
}

// outcome gives the exit status for the last report.
func (o *options) outcome(last *report.Report, interrupted bool) error {
	var unsettled error
	if o.wait > 0 && !last.Settled {
		unsettled = fmt.Errorf("not settled after %s", o.wait)
	}
	switch {
	case unsettled != nil && interrupted:
		return cannotTell(errors.New("interrupted before the fleets had settled"))
	case last.Verdict == report.Unknown:
		return &exit.Error{Status: exit.Unknown, Err: unsettled}
	case unsettled != nil || last.Verdict == report.Faulty:
		return &exit.Error{Status: exit.Problem, Err: unsettled}
	}
	return nil
}

func cannotTell(err error) error {
	if err == nil {
		return nil
	}
	return &exit.Error{Status: exit.Unknown, Err: err}
}

// run prints what is asked for, and returns the last report.
func (o *options) run(cmd *cobra.Command, args []string) (*report.Report, error) {
	reader, err := o.reader(cmd, args)
	if err != nil {
		return nil, err
	}
	f := follower{reader: reader, interval: o.interval, patience: o.wait, failed: func(err error) { cmd.PrintErrln("error:", err.Error()+"; still watching") }}
	if o.watch {
		f.changed = o.watchPrinter(cmd)
	}
	last, err := look(cmd.Context(), reader)
	if (o.watch || o.wait > 0) && (err == nil || errors.As(err, new(judge.NoLeaseError))) {
		last, err = f.follow(cmd.Context(), last, err)
	}
	if err != nil || o.watch || last.Fleets == nil {
		return last, err
	}
	return last, output.Write(cmd.OutOrStdout(), o.Format, render.Report{Report: last})
}

// watchPrinter prints reports so that a reader, jq and a YAML parser can each tell them apart.
func (o *options) watchPrinter(cmd *cobra.Command) func(*report.Report) error {
	return func(found *report.Report) error {
		separator := map[output.Format]string{output.Text: "--- " + found.Time.UTC().Format(time.TimeOnly) + " UTC\n", output.YAML: "---\n"}[o.Format]
		if _, err := fmt.Fprint(cmd.OutOrStdout(), separator); err != nil {
			return err
		}
		return output.Write(cmd.OutOrStdout(), o.Format, render.Report{Report: found})
	}
}

func (o *options) reader(cmd *cobra.Command, args []string) (*read.Reader, error) {
	if o.query.ArgoCDCluster != "" && o.query.ArgoCDApp != "" {
		return nil, errors.New("--argocd-cluster and --argocd-app are both given: ask about one at a time")
	}
	if len(args) > 0 {
		if o.allNamespaces {
			return nil, errors.New("a workload is named within one namespace: use -n instead of -A, or leave out the name")
		}
		var err error
		if o.query.Kind, o.query.Name, err = kube.WorkloadName(args[0]); err != nil {
			return nil, err
		}
	}
	if cmd.Flags().Changed("key") {
		key, err := parseKey(o.key)
		if err != nil {
			return nil, err
		}
		o.query.Key = &key
	}
	if o.interval <= 0 {
		return nil, fmt.Errorf("--interval is %s: give a positive duration, such as 2s", o.interval)
	}
	if cmd.Flags().Changed("wait") && o.wait <= 0 {
		return nil, fmt.Errorf("--wait is %s: give a positive duration, such as 5m", o.wait)
	}
	conn, err := o.Connect()
	if err != nil {
		return nil, err
	}
	o.query.Namespace = conn.Namespace
	if o.allNamespaces {
		o.query.Namespace = metav1.NamespaceAll
	}
	return read.NewReader(conn, o.query), nil
}

// parseKey reads NAMESPACE/NAME, or the NAME of a cluster-scoped object.
func parseKey(text string) (types.NamespacedName, error) {
	namespace, name, namespaced := strings.Cut(text, "/")
	if !namespaced {
		namespace, name = "", text
	}
	if name == "" || strings.Contains(name, "/") || strings.ContainsFunc(text, unicode.IsSpace) {
		return types.NamespacedName{}, fmt.Errorf("%q is not a key: give NAMESPACE/NAME, or NAME for a cluster-scoped object", text)
	}
	return types.NamespacedName{Namespace: namespace, Name: name}, nil
}
