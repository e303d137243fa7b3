// Package planlease stores the plan of the algorithm balanced in a Lease. docs/design.md has the format.
package planlease

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/internal/injected/label"
	"github.com/everyshard/everyshard/sharding"
)

// Name is the Lease's name. It has no holder.
const Name = "everyshard-plan"

const annotation = "everyshard/plan"

type stored struct {
	Replicas int `json:"replicas"`
	// Moved has, for each shard, the keys of the servers that are moved there, with spaces between.
	Moved map[int]string `json:"moved,omitempty"`
}

// Decode returns the Lease's plan. It is the zero plan if there is none that can be read.
func Decode(lease *coordinationv1.Lease) sharding.Plan {
	var s stored
	if json.Unmarshal([]byte(lease.Annotations[annotation]), &s) != nil || s.Replicas < 1 || s.Replicas > sharding.MaxReplicas {
		return sharding.Plan{}
	}
	plan := sharding.Plan{Replicas: s.Replicas, Moved: map[string]int{}}
	// The order is fixed, so that all replicas agree on a key that an edit has given two shards.
	for _, shard := range slices.Sorted(maps.Keys(s.Moved)) {
		for _, key := range strings.Fields(s.Moved[shard]) {
			plan.Moved[key] = shard
		}
	}
	return plan
}

// Encode puts a plan into a Lease, and keeps the rest of the Lease as it is.
func Encode(plan sharding.Plan, lease *coordinationv1.Lease) error {
	keys := map[int][]string{}
	for _, key := range slices.Sorted(maps.Keys(plan.Moved)) {
		keys[plan.Moved[key]] = append(keys[plan.Moved[key]], key)
	}
	s := stored{Replicas: plan.Replicas, Moved: map[int]string{}}
	for shard := range keys {
		s.Moved[shard] = strings.Join(keys[shard], " ")
	}
	text, err := json.Marshal(s)
	lease.Name = Name
	metav1.SetMetaDataLabel(&lease.ObjectMeta, label.Key, label.Value)
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, annotation, string(text))
	return err
}
