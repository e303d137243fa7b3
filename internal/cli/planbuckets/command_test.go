package planbuckets_test

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/everyshard/everyshard/internal/cli/clitest"
	"github.com/everyshard/everyshard/internal/cli/planbuckets"
)

func TestPlanBuckets(t *testing.T) {
	for args, tt := range map[string]struct {
		status int
		texts  []string
	}{
		"--buckets 8 --replicas 4":                    {0, []string{"3 pod-3 own pod-3", "extra unowned", "buckets 4, 5, 6, 7 unowned: about 50%"}},
		"--buckets 2 --replicas 4":                    {0, []string{"pod-3 -", "From pod-2 up, unpatched pods fall back to Lease mode"}},
		"--buckets 4 --replicas 4 -n ignored":         {0, []string{"the same owner"}},
		"--buckets 10 --replicas 4 --from-replicas 3": {0, []string{"moves 2 of 10 buckets", "BUCKET FROM TO"}},
		"--buckets 10 --replicas 4 --from-replicas 4": {0, []string{"moves 0 of 10 buckets"}},
		"--buckets 1024 --replicas 10000 -o yaml":     {0, []string{"replicas: 10000"}},
		"--buckets 8":                                {1, []string{"replicas"}},
		"--buckets 1025 --replicas 1":                {1, []string{"--buckets is 1025", "1 to 1024"}},
		"--buckets 8 --replicas -1":                  {1, []string{"--replicas is -1"}},
		"--buckets 8 --replicas 2 --from-replicas 0": {1, []string{"--from-replicas is 0"}},
		"--buckets 8 --replicas 2 -o wide":           {1, []string{"use table, json or yaml"}},
	} {
		t.Run(args, func(t *testing.T) { clitest.Run(t.Context(), "plan buckets "+args).Expect(t, tt.status, tt.texts...) })
	}
}

func TestPlanBucketsJSON(t *testing.T) {
	var got, want planbuckets.Result
	o := clitest.Run(t.Context(), "plan buckets --buckets 3 --replicas 2 --from-replicas 3 -o json").Expect(t, 0, `"leaseMode": []`)
	for text, result := range map[string]*planbuckets.Result{o.Stdout: &got, `{
		"replicas": 2,
		"buckets": [{"index": 0, "owner": 0, "state": "home"}, {"index": 1, "owner": 1, "state": "home"}, {"index": 2, "owner": 0, "state": "loan"}],
		"pods": [{"ordinal": 0, "buckets": [0, 2]}, {"ordinal": 1, "buckets": [1]}],
		"stock": {"unowned": [2], "leaseMode": []},
		"from": {"replicas": 3, "moves": [{"bucket": 2, "from": 2, "to": 0}]}
	}`: &want} {
		if err := json.Unmarshal([]byte(text), result); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
