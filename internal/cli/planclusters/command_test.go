package planclusters_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/everyshard/everyshard/internal/cli"
)

const sampleClusters = "testdata/clusters.yaml"

func planClusters(t *testing.T, stdin, flags string) (status int, stdout, stderr string) {
	var out, errOut strings.Builder
	status = cli.Run(t.Context(), strings.Fields("everyshard plan clusters "+flags), strings.NewReader(stdin), &out, &errOut)
	return status, out.String(), errOut.String()
}

func TestPlanClustersTable(t *testing.T) {
	status, got, stderr := planClusters(t, "", "-f "+sampleClusters+" --replicas 3 --algorithm rendezvous-url --from-algorithm legacy")
	const want = `CLUSTER      SERVER                           SHARD   APPS   NOTES
blue         https://C1.example.com:443       1       0      duplicate, pinned
green        https://c2.example.com           0       1      pin 7 ignored
in-cluster   https://kubernetes.default.svc   2       0      -
red          https://c1.example.com           1       1      duplicate

SHARD   CLUSTERS   SERVERS   APPS
0       1          1         1
1       2          1         1
2       1          1         0

From legacy on 3 to rendezvous-url on 3, 2 of 4 clusters would move.
CLUSTER      SERVER                           FROM   TO
green        https://c2.example.com           2      0
in-cluster   https://kubernetes.default.svc   0      2

warning: clusters "red", "blue" are duplicates of the server "https://c1.example.com", so they share shard 1
warning: cluster "green" is pinned to shard 7, which does not exist, so the pin is ignored: use a shard from 0 to 2, or remove the pin
`
	if diff := cmp.Diff(want, got); diff != "" || status != 0 {
		t.Errorf("status %d, %s\n%s", status, stderr, diff)
	}
}

func TestPlanClustersJSON(t *testing.T) {
	input, err := os.ReadFile(sampleClusters)
	if err != nil {
		t.Fatal(err)
	}
	_, stdout, stderr := planClusters(t, string(input), "-f - --algorithm round-robin --replicas 2 --from-replicas 1 --no-in-cluster -o json")
	type cluster struct {
		ID, Name, Server string
		Shard            int
	}
	var got struct {
		Clusters []cluster
		Moves    []struct{ From, To int }
		Warnings []string
	}
	if err := json.Unmarshal([]byte(stdout), &got); err != nil {
		t.Fatal(err, stderr)
	}
	want := []cluster{
		{"7c90a3f4-21be-4c1d-8f37-5d2b9e0c4a02", "blue", "https://C1.example.com:443", 1},
		{"c4f1e8b6-93d7-4e2a-b0c8-6a7d3f5e1b03", "green", "https://c2.example.com", 1},
		{"1b2e7d52-6d0a-4b55-9d5e-0a4c1f6e8a01", "red", "https://c1.example.com", 1},
	}
	if diff := cmp.Diff(want, got.Clusters); diff != "" || len(got.Moves) != 3 || len(got.Warnings) != 2 || strings.Contains(stdout, "hunter2") {
		t.Errorf("%s\n%s", diff, stdout)
	}
}

func TestPlanClustersRefusals(t *testing.T) {
	for flags, says := range map[string]string{
		"-f -":                                   "-f and --replicas are required",
		"-f - --replicas 0":                      "--replicas is 0: use a count from 1 to 10000",
		"-f - --replicas 2 --from-replicas -1":   "--from-replicas is -1",
		"-f - --replicas 2 --from-algorithm foo": `--from-algorithm: unknown sharding algorithm "foo"`,
		"-f missing.yaml --replicas 2":           "missing.yaml",
		"-f - --replicas 2":                      "standard input is empty",
	} {
		if status, stdout, stderr := planClusters(t, "", flags); status != 1 || stdout != "" || !strings.Contains(stderr, says) {
			t.Errorf("%s: status %d, %q, %q; want %q", flags, status, stdout, stderr, says)
		}
	}
}
