package conformance_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	knative "knative.dev/pkg/leaderelection"

	"github.com/everyshard/everyshard/leaderelection"
	"github.com/everyshard/everyshard/sharding"
	"github.com/everyshard/everyshard/test/conformance"
	"github.com/everyshard/everyshard/test/internal/images"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/probe"
)

// column is one implementation's report.
type column struct {
	name   string
	report conformance.Report
}

// TestMatrix is what `make conformance` runs.
func TestMatrix(t *testing.T) {
	t.Parallel()
	plane := planeForScaling(t)
	builder, err := images.NewBuilder(t.Context())
	must(t, err)
	defer builder.Close()

	// Each route runs while the next is built. Stock is the slowest to judge, so it goes first.
	blackBox := []column{{name: "patch"}, {name: "library"}, {name: "stock"}}
	deployments := []column{{name: "patch"}, {name: "stock"}}
	var running sync.WaitGroup
	defer running.Wait()
	start := func(c *column, image string, deployment bool) {
		controller := busyProbe(builder.Probe(t, image))
		controller.Deployment, controller.ReadsStatefulSet = deployment, !deployment
		running.Go(func() { c.report = conformance.CheckController(t.Context(), plane, controller) })
	}
	start(&deployments[1], images.Stock, true)
	start(&blackBox[2], images.Stock, false)
	start(&blackBox[1], images.Library, false)
	start(&blackBox[0], images.Patched, false)
	start(&deployments[0], images.Patched, true)

	inProcess := []column{
		{name: "patch"},
		{"library", conformance.CheckBuckets(conformance.FromEnv(leaderelection.NewStatefulSetBucketAndSet))},
		{"stock", conformance.CheckBuckets(conformance.FromEnv(knative.NewStatefulSetBucketAndSet))},
	}
	buckets := filepath.Join(t.TempDir(), "buckets")
	must(t, builder.Build(t.Context(), images.Patched, "test/conformance/testdata/buckets", buckets))
	must(t, json.Unmarshal([]byte(run(t, ".", buckets)), &inProcess[0].report.Results))
	clusters := clusterColumns()
	running.Wait()

	printMatrix(t, "Buckets, in process", inProcess)
	printMatrix(t, "Buckets, black box", blackBox)
	printMatrix(t, "Buckets of a Deployment, black box", deployments)
	printMatrix(t, "Clusters, in process", clusters)
	assertRoutes(t, "in process", inProcess)
	assertRoutes(t, "black box", blackBox)
	t.Run("patch, Deployment", func(t *testing.T) { deployments[0].report.Assert(t) })
	t.Run("stock, Deployment", func(t *testing.T) {
		mustFail(t, deployments[1], "as a Deployment", conformance.Balance, "8 buckets, 2 replicas")
	})
	assertClusters(t, clusters)
}

func assertRoutes(t *testing.T, level string, columns []column) {
	for _, c := range columns {
		t.Run(c.name+", "+level, func(t *testing.T) {
			if c.name != "stock" {
				c.report.Assert(t)
				return
			}
			mustFail(t, c, level, conformance.Coverage, "8 buckets, 4 replicas")
			mustFail(t, c, level, conformance.Exclusivity, "2 buckets, 4 replicas")
			// Stock's balance depends on how the pods that drop to Lease mode happen to share the Leases.
			c.report.Results = slices.DeleteFunc(c.report.Results, func(r conformance.Result) bool { return r.Requirement == conformance.Balance })
			c.report.Assert(t, conformance.Coverage, conformance.Exclusivity)
		})
	}
}

// mustFail prints the counter-example.
func mustFail(t *testing.T, c column, level string, requirement conformance.Requirement, casePrefix string) {
	t.Helper()
	for _, r := range c.report.Results {
		if r.Requirement == requirement && strings.HasPrefix(r.Case, casePrefix) && r.CounterExample != "" {
			fmt.Printf("\nAs expected of %s, %s: %v", c.name, level, r)
			return
		}
	}
	t.Errorf("%s must fail with %s, and did not", requirement, casePrefix)
}

const secretID = "hashing the secret ID"

func clusterColumns() []column {
	var columns []column
	for _, algorithm := range sharding.Algorithms() {
		columns = append(columns, column{string(algorithm), conformance.CheckClusterCache(func(shard, replicas int) (conformance.ClusterCache, error) {
			return sharding.NewCache(algorithm, shard, replicas)
		})})
	}
	return append(columns, column{secretID, conformance.CheckDistribution(bySecretID)})
}

func assertClusters(t *testing.T, columns []column) {
	// The algorithms that go modulo the replica count do so because Argo CD's do.
	known := map[string][]conformance.Requirement{
		string(sharding.Legacy):     {conformance.Movement},
		string(sharding.RoundRobin): {conformance.Movement},
		string(sharding.LegacyURL):  {conformance.Movement},
		secretID:                    {conformance.Movement, conformance.OneShardPerServer},
	}
	for _, c := range columns {
		t.Run(c.name, func(t *testing.T) {
			c.report.Assert(t, known[c.name]...)
			if c.name == secretID {
				mustFail(t, c, "in process", conformance.OneShardPerServer, "2 clusters, 2 replicas")
			}
		})
	}
}

// busyProbe keeps each key it owns in a reconcile almost all the time, so that a handoff without a drain cannot be missed.
func busyProbe(binary string) conformance.Controller {
	return conformance.Controller{
		Binary: binary,
		Env:    map[string]string{probe.SettingsVariable: probe.Settings{Controllers: 1, Duration: time.Second}.Variable()},
		Write:  createOnce(probe.KeyLabel),
		Parse: func(line string) (conformance.Event, bool) {
			e, isEvent := probe.Parse(line)
			return conformance.Event{Key: e.Key, Ended: e.Kind != journal.Started, Time: e.Time}, isEvent && e.Key != ""
		},
	}
}

func printMatrix(t *testing.T, title string, columns []column) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	row := []string{"\n" + title}
	for _, c := range columns {
		row = append(row, c.name)
	}
	fmt.Fprintln(table, strings.Join(row, "\t"))
	for _, requirement := range conformance.Requirements() {
		row, applies := []string{"  " + string(requirement)}, false
		for _, c := range columns {
			verdict := "pass"
			for _, result := range c.report.Results {
				if result.Requirement == requirement {
					applies = true
					if result.CounterExample != "" {
						verdict = "fails"
					}
				}
			}
			if c.report.Err != nil {
				verdict = "incomplete"
			}
			row = append(row, verdict)
		}
		if applies {
			fmt.Fprintln(table, strings.Join(row, "\t"))
		}
	}
	must(t, table.Flush())
}
