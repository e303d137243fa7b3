package clustersecret

import (
	"cmp"
	"fmt"

	"github.com/everyshard/everyshard/sharding"
)

// Fleet is the clusters and the Applications of one Argo CD.
type Fleet struct {
	Clusters []sharding.Cluster
	Apps     []sharding.App
	// Plan, if set, is what the algorithm balanced goes by.
	Plan *sharding.Plan
}

// Assign gives each cluster its shard.
func (f Fleet) Assign(algorithm sharding.Algorithm, replicas int) (*sharding.Assignment, error) {
	if algorithm == sharding.Balanced && f.Plan != nil {
		return f.Plan.Assign(replicas, f.Clusters)
	}
	return sharding.Assign(algorithm, replicas, f.Clusters, f.Apps)
}

// SuggestSplits has a sentence for each cluster that outweighs a shard's share.
func (f Fleet) SuggestSplits(replicas int) (sentences []string) {
	for _, hot := range sharding.FindHot(replicas, f.Clusters, f.Apps) {
		unpin := ""
		if hot.Pinned {
			unpin = " and remove its pin"
		}
		sentences = append(sentences, fmt.Sprintf(`cluster %q weighs %d apps, and a shard's share is %d. To spread its apps over the replicas of a patched controller, `+
			`give its Secret the annotation %s: "true"%s. Every replica will then cache and watch the whole cluster`, hot.Server, hot.Weight, hot.Share, sharding.SplitAnnotation, unpin))
	}
	return sentences
}

// Hydrator is an Application's spec.sourceHydrator. T is the type of its texts.
type Hydrator[T ~string] struct {
	SyncSource Branch[T] `json:"syncSource" yaml:"syncSource"`
	HydrateTo  Branch[T] `json:"hydrateTo" yaml:"hydrateTo"`
}

// Branch is a part of a Hydrator.
type Branch[T ~string] struct {
	TargetBranch T `json:"targetBranch" yaml:"targetBranch"`
}

// Target returns the branch that the app's manifests are written to, or "".
func (h Hydrator[T]) Target() string {
	return string(cmp.Or(h.HydrateTo.TargetBranch, h.SyncSource.TargetBranch))
}
