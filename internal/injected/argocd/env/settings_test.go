package env

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/everyshard/everyshard/sharding"
)

func TestReadSettings(t *testing.T) {
	const pod = "argocd-application-controller-"
	for name, test := range map[string]struct {
		replicas, shard, algorithm, hostname string
		want                                 Settings
		says                                 []string
	}{
		"nothing set":              {hostname: "laptop", want: Settings{1, 0, "legacy"}},
		"zero replicas":            {replicas: "0", hostname: pod + "0", want: Settings{1, 0, "legacy"}},
		"whitespace and case":      {replicas: "3 ", algorithm: "Rendezvous-URL\n", hostname: pod + "2", want: Settings{3, 2, "rendezvous-url"}},
		"shard over host":          {replicas: "3", shard: " 1\n", hostname: pod + "2", want: Settings{3, 1, "legacy"}},
		"negative shard":           {replicas: "3", shard: "-1", hostname: pod + "2", want: Settings{3, 2, "legacy"}},
		"qualified host":           {replicas: "3", hostname: pod + "2.ctl.argo-0.svc", want: Settings{3, 2, "legacy"}},
		"sole pod of a Deployment": {replicas: "1", hostname: pod + "7d9f8-24567", want: Settings{1, 0, "legacy"}},
		"unknown algorithm": {replicas: "2", algorithm: "roundrobin", hostname: pod + "1",
			want: Settings{2, 1, "legacy"}, says: []string{AlgorithmVariable, `"roundrobin"`, "round-robin"}},
		"replicas in words": {replicas: "three", hostname: pod + "0",
			want: Settings{1, NoShard, "legacy"}, says: []string{ReplicasVariable + ` is "three"`, "set it to"}},
		"negative replicas": {replicas: "-2", hostname: pod + "0", want: Settings{1, NoShard, "legacy"}, says: []string{`"-2"`}},
		"huge replicas":     {replicas: "4294967298", hostname: pod + "0", want: Settings{1, NoShard, "legacy"}, says: []string{"1 to 10000"}},
		"shard in words": {replicas: "3", shard: "one", hostname: pod + "1",
			want: Settings{3, NoShard, "legacy"}, says: []string{ShardVariable + ` is "one"`, "0 to 2"}},
		"shard 3 of 3":        {replicas: "3", shard: "3", want: Settings{3, NoShard, "legacy"}, says: []string{"owns no cluster"}},
		"shard 4 of 3":        {replicas: "3", shard: "4", want: Settings{3, NoShard, "legacy"}, says: []string{"owns no cluster"}},
		"ordinal 3 of 3":      {replicas: "3", hostname: pod + "3", want: Settings{3, NoShard, "legacy"}, says: []string{"gives shard 3"}},
		"ordinal 4 of 3":      {replicas: "3", hostname: pod + "4", want: Settings{3, NoShard, "legacy"}, says: []string{"gives shard 4"}},
		"scaled, count unset": {hostname: pod + "1", want: Settings{1, NoShard, "legacy"}, says: []string{"set " + ReplicasVariable}},
		"no ordinal":          {replicas: "3", hostname: pod + "x2k4p", want: Settings{3, NoShard, "legacy"}, says: []string{"StatefulSet"}},
		"two mistakes":        {replicas: "x", algorithm: "y", want: Settings{1, NoShard, "legacy"}, says: []string{`"x"`, `"y"`}},
	} {
		t.Run(name, func(t *testing.T) {
			env := map[string]string{ReplicasVariable: test.replicas, ShardVariable: test.shard, AlgorithmVariable: test.algorithm}
			got, err := ReadSettings(func(name string) string { return env[name] }, test.hostname)
			if got != test.want || (err != nil) != (test.says != nil) {
				t.Fatalf("got %+v and %v, want %+v", got, err, test.want)
			}
			for _, text := range test.says {
				if !strings.Contains(err.Error(), text) {
					t.Errorf("%q does not say %q", err, text)
				}
			}
		})
	}
}

func TestArgoLimitsMirrorSharding(t *testing.T) {
	same := slices.EqualFunc(algorithms, sharding.Algorithms(), func(name string, a sharding.Algorithm) bool { return name == string(a) })
	if !same || maxReplicas != sharding.MaxReplicas {
		t.Errorf("%v up to %d differs from package sharding", algorithms, maxReplicas)
	}
}

func TestArgoDisabled(t *testing.T) {
	for value, want := range map[string]bool{"": false, "True\n": true, "on": true, "0": false, "maybe": false} {
		if got, err := Disabled(func(string) string { return value }); got != want || (err != nil) != (value == "maybe") {
			t.Errorf("%q gives %t, %v", value, got, err)
		}
	}
}

func FuzzReadSettings(f *testing.F) {
	f.Add("3 ", "", "controller-2")
	f.Add("1", "+0", "a--1.b")
	f.Fuzz(func(t *testing.T, replicas, shard, hostname string) {
		env := map[string]string{ReplicasVariable: replicas, ShardVariable: shard}
		got, err := ReadSettings(func(name string) string { return env[name] }, hostname)
		if got.Replicas < 1 || got.Shard < NoShard || got.Shard >= got.Replicas || (got.Shard == NoShard) != (err != nil) {
			t.Errorf("got %+v and %v", got, err)
		}
	})
}

func ExampleReadSettings() {
	env := map[string]string{"ARGOCD_CONTROLLER_REPLICAS": "3 "}
	settings, err := ReadSettings(func(name string) string { return env[name] }, "argocd-application-controller-2")
	fmt.Printf("%+v %v\n", settings, err)
	// Output: {Replicas:3 Shard:2 Algorithm:legacy} <nil>
}
