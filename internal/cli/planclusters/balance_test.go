package planclusters_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/everyshard/everyshard/internal/cli/planclusters"
)

// clusterWith returns a Secret with some annotations, and its apps, every second of which is aimed at its name.
func clusterWith(name, annotations string, apps int) string {
	text := fmt.Sprintf("---\nkind: Secret\nmetadata: {name: %s, labels: {argocd.argoproj.io/secret-type: cluster}, annotations: {%s}}\nstringData: {name: %[1]s, server: 'https://%[1]s.example.net'}\n", name, annotations)
	for n := range apps {
		destination := []string{"name: " + name, "server: 'https://" + name + ".example.net'"}[n%2]
		text += fmt.Sprintf("---\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {namespace: argocd, name: %s-%d}\nspec: {destination: {%s}}\n", name, n, destination)
	}
	return text
}

func planned(t *testing.T, input, flags string) (result planclusters.Result, apps []int) {
	t.Helper()
	_, stdout, stderr := planClusters(t, input, "-f - --no-in-cluster -o json "+flags)
	if err := json.Unmarshal([]byte(stdout), &result); err != nil {
		t.Fatal(err, stderr)
	}
	for _, shard := range result.Shards {
		apps = append(apps, shard.Apps)
	}
	return result, apps
}

func TestSkippedClustersAreNoLoad(t *testing.T) {
	var input strings.Builder
	for n := range 24 {
		input.WriteString(clusterWith(fmt.Sprint("c", n), fmt.Sprintf("argocd.argoproj.io/skip-reconcile: '%t'", n >= 4), 1))
	}
	for _, algorithm := range []string{"rendezvous-url", "balanced"} {
		result, _ := planned(t, input.String(), "--replicas 4 --algorithm "+algorithm)
		if slices.ContainsFunc(result.Shards, func(s planclusters.Shard) bool { return s.Clusters != 1 || s.Servers != 1 || s.Apps != 1 }) {
			t.Errorf("%s: %+v", algorithm, result.Shards)
		}
	}
}

func TestBalancedGoesOnFromItsPlanWhenScaled(t *testing.T) {
	var input strings.Builder
	for n := range 40 {
		input.WriteString(clusterWith(fmt.Sprint("c", n), "", 2+40/(n+3)))
	}
	result, apps := planned(t, input.String(), "--algorithm balanced --from-replicas 4 --replicas 5")
	if float64(slices.Max(apps)) > 1.15*float64(slices.Min(apps)) || len(result.Moves) == 0 || slices.ContainsFunc(result.Moves, func(m planclusters.Move) bool { return m.To != 4 }) {
		t.Errorf("the shards have %v apps, after %+v", apps, result.Moves)
	}
}

func TestAHotClusterIsPointedOutAndSplit(t *testing.T) {
	const flags = "--replicas 3 --algorithm legacy-url --apps"
	small := clusterWith("small", "everyshard/weight: lots", 3)
	result, _ := planned(t, small+clusterWith("hot", "", 90), flags)
	if warnings := strings.Join(result.Warnings, "\n"); !strings.Contains(warnings, `everyshard/weight: "lots", which is ignored`) ||
		!strings.Contains(warnings, `"https://hot.example.net" weighs 90 apps, and a shard's share is 31`) || !strings.Contains(warnings, "cache and watch") {
		t.Errorf("the warnings are %q", warnings)
	}

	input := small + clusterWith("hot", "everyshard/split: true", 90)
	for n := range 6 {
		hydrator := []string{"syncSource: {targetBranch: prod}", "syncSource: {targetBranch: other}, hydrateTo: {targetBranch: prod}"}[n%2]
		input += fmt.Sprintf("---\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {namespace: a, name: dry-%d}\nspec: {destination: {name: hot}, sourceHydrator: {%s}}\n", n, hydrator)
	}
	result, apps := planned(t, input, flags)
	if slices.Max(apps) > 45 || len(result.Warnings) != 1 || len(result.Apps) != 99 {
		t.Errorf("the shards have %v apps, with the warnings %q", apps, result.Warnings)
	}
	if dry := result.Apps[:6]; slices.ContainsFunc(dry, func(a planclusters.App) bool { return a.Shard != dry[0].Shard }) {
		t.Errorf("the apps of one branch are %+v", dry)
	}
	if _, table, _ := planClusters(t, input, "-f - "+flags); !strings.Contains(strings.Join(strings.Fields(table), " "), "hot https://hot.example.net all 96 split") || !strings.Contains(table, "argocd/hot-89") {
		t.Errorf("the tables are\n%s", table)
	}
}
