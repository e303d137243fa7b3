package planclusters

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/everyshard/everyshard/internal/cli/output"
	"github.com/everyshard/everyshard/sharding"
)

type options struct {
	files                    []string
	algorithm, fromAlgorithm string
	replicas, fromReplicas   int
	noInCluster              bool
	format                   output.Format
}

// Command returns everyshard plan clusters.
func Command() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "clusters -f FILE --replicas N",
		Short: "Show which shard of a patched Argo CD each cluster would be on",
		Long: fmt.Sprintf(`Show which shard of a patched Argo CD each cluster would be on, the load of each
shard, duplicates, and pins that are ignored or in conflict.

Files are YAML or JSON of up to %d MiB each: what kubectl prints, or manifests.
Only cluster Secrets and Applications are read. Credentials are never printed.`, MaxInput>>20),
		Example: `  kubectl get secrets,applications -n argocd -o yaml | everyshard plan clusters -f - --replicas 3

  # What would a fourth replica move?
  everyshard plan clusters -f clusters.yaml --algorithm rendezvous-url --from-replicas 3 --replicas 4`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "file to read, or - for standard input; may be repeated")
	flags.StringVar(&o.algorithm, "algorithm", string(sharding.Legacy), fmt.Sprintf("one of %s", sharding.Algorithms()))
	flags.IntVar(&o.replicas, "replicas", 0, "number of application controller replicas")
	flags.StringVar(&o.fromAlgorithm, "from-algorithm", "", "show what moves when changing from this algorithm")
	flags.IntVar(&o.fromReplicas, "from-replicas", 0, "show what moves when changing from this number of replicas")
	flags.BoolVar(&o.noInCluster, "no-in-cluster", false, "leave out the implicit entry for https://kubernetes.default.svc")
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

	var inventory Inventory
	if !o.noInCluster {
		inventory.AddInCluster()
	}
	for _, name := range o.files {
		if err := readFile(&inventory, name, cmd.InOrStdin()); err != nil {
			return err
		}
	}
	result, err := Make(&inventory, *layout, from)
	if err != nil {
		return err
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

func readFile(inventory *Inventory, name string, stdin io.Reader) error {
	if name == "-" {
		return inventory.Read("standard input", stdin)
	}
	file, err := os.Open(name)
	if err != nil {
		return errors.New(output.Safe(err.Error()))
	}
	defer file.Close()
	return inventory.Read(output.Safe(name), file)
}
