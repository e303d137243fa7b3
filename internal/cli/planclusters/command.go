// Package planclusters is the plan clusters command. It reads Argo CD's cluster
// Secrets and Applications, and works out offline which shard each cluster is on.
//
// Input is a List or several documents, in UTF-8 or, with a byte order mark, UTF-16. YAML aliases may expand to as much as a
// file may have. A YAML List as kubectl prints it is read an item at a time, and any other YAML document of more than about
// two million keys and values is refused.
//
// A file that is found in a directory, or by a pattern, is read more leniently than one that is named. What is no object, and
// a template, are passed over with a warning. So is text that does not parse, unless it has a cluster's label. A malformed
// cluster Secret, Application or argocd-cm is always an error.
//
// Of a Secret's data only name, server and shard are printed. A server's user info, and query parameters named like credentials, are masked.
package planclusters

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/everyshard/everyshard/internal/cli/output"
	"github.com/everyshard/everyshard/sharding"
)

type options struct {
	files                    []string
	algorithm, fromAlgorithm string
	replicas, fromReplicas   int
	noInCluster, recursive   bool
	apps                     bool
	format                   output.Format
}

// Command returns everyshard plan clusters.
func Command() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "clusters -f FILE --replicas N",
		Short: "Show which shard of a patched Argo CD each cluster would be on",
		Long: fmt.Sprintf(`Show which shard (replica) of a patched Argo CD would manage each cluster, and the
load of each shard. It warns of Secrets that register the same server, and of pins
(a Secret's "shard" key) that are ignored or in conflict, and suggests splitting a
cluster that outweighs a shard's share. No cluster is contacted.

With balanced, it shows the plan that a fleet would start with, or that it would go
on to from --from-replicas. For a running fleet's present plan, use status.

Give it what kubectl prints, or manifests: JSON or YAML files of up to %d MiB.
It reads cluster Secrets, Applications and the ConfigMap argocd-cm, and passes over
other objects. In a directory it also passes over, with a warning, templates and
files that hold no object. Credentials are never printed, and warnings leave the
exit status at 0. Decrypt a sops file first, and pipe it in.

Manifests from git have no UIDs, so they can be planned only with legacy-url,
rendezvous-url and balanced, or with legacy if all are pinned.`, MaxInput>>20),
		Example: `  kubectl get secrets,applications,configmaps -n argocd -o json | everyshard plan clusters -f - --replicas 3

  # What would a fourth replica move?
  everyshard plan clusters -f clusters/ --algorithm rendezvous-url --from-replicas 3 --replicas 4`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "file or directory to read, or - for standard input; may be repeated")
	flags.BoolVarP(&o.recursive, "recursive", "R", false, "also read the subdirectories of a directory")
	flags.StringVar(&o.algorithm, "algorithm", string(sharding.Legacy), fmt.Sprintf("sharding algorithm, one of %s", sharding.Algorithms()))
	flags.IntVar(&o.replicas, "replicas", 0, "number of application controller replicas")
	flags.StringVar(&o.fromAlgorithm, "from-algorithm", "", "show what moves when changing from this algorithm")
	flags.IntVar(&o.fromReplicas, "from-replicas", 0, "show what moves when changing from this number of replicas")
	flags.BoolVar(&o.noInCluster, "no-in-cluster", false, "leave out https://kubernetes.default.svc unless a Secret registers it")
	flags.BoolVar(&o.apps, "apps", false, "also show the shard of each Application")
	output.AddFlag(flags, &o.format)
	return cmd
}

func (o *options) run(cmd *cobra.Command) error {
	given := cmd.Flags().Changed
	if !given("filename") || !given("replicas") {
		return errors.New("-f and --replicas are required, as in: everyshard plan clusters -f secrets.yaml --replicas 3")
	}
	layout, err := parseLayout("--", o.algorithm, o.replicas)
	if err != nil {
		return err
	}
	var from *Layout
	if given("from-algorithm") || given("from-replicas") {
		if !given("from-algorithm") {
			o.fromAlgorithm = o.algorithm
		}
		if !given("from-replicas") {
			o.fromReplicas = o.replicas
		}
		if from, err = parseLayout("--from-", o.fromAlgorithm, o.fromReplicas); err != nil {
			return err
		}
	}

	inventory := Inventory{NoInCluster: o.noInCluster}
	for _, name := range o.files {
		if name == "-" {
			err = inventory.Read("standard input", cmd.InOrStdin())
		} else {
			err = inventory.ReadPath(name, o.recursive)
		}
		if err != nil {
			return err
		}
	}
	result, err := Make(&inventory, *layout, from)
	if err != nil {
		return err
	}
	if !o.apps {
		result.Apps = nil
	}
	return output.Write(cmd.OutOrStdout(), o.format, result)
}

func parseLayout(flagPrefix, name string, replicas int) (*Layout, error) {
	algorithm, err := sharding.ParseAlgorithm(name)
	if err != nil {
		return nil, fmt.Errorf("%salgorithm: %w", flagPrefix, err)
	}
	if replicas < 1 || replicas > sharding.MaxReplicas {
		return nil, fmt.Errorf("%sreplicas is %d: use a count from 1 to %d", flagPrefix, replicas, sharding.MaxReplicas)
	}
	return &Layout{Algorithm: algorithm, Replicas: replicas}, nil
}
