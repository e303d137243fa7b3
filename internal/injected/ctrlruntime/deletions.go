package ctrlruntime

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/internal/injected/caches"
	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/ctrlruntime/buckets"
	"github.com/everyshard/everyshard/internal/injected/machine"
)

// A bucket's next owner may have started too late to see a deletion that has yet to be reconciled. So a release lists those keys.

// roomForDeletions is how many bytes of a release they may take. A Lease's annotations have room for 256 KiB.
const roomForDeletions = 100 << 10

// marksWithDeletions is the stored form.
type marksWithDeletions struct {
	caches.Marks
	// Deleted has the namespace and the name of each key, by controller.
	Deleted map[string][][2]string `json:"deleted,omitempty"`
}

// withDeletions adds a bucket's keys to the marks of its release, the latest first.
func (m *member) withDeletions(bucket, marks string) string {
	parsed, _ := caches.ParseMarks(marks)
	stored, room := marksWithDeletions{parsed, map[string][][2]string{}}, roomForDeletions
	m.eachController(func(s *sharded) {
		owed := &s.tenures[bucket].owed
		for _, key := range owed.latestFirst() {
			if size := len(key.String()) + len(`["",""]`); owed.debts[key].deleted && size <= room {
				stored.Deleted[s.Name()], room = append(stored.Deleted[s.Name()], [2]string{key.Namespace, key.Name}), room-size
			}
		}
	})
	text, _ := json.Marshal(stored) // Strings and numbers cannot fail.
	return string(text)
}

// inheritDeletions notes the keys of every release that an event shows, whichever pod is to take the bucket.
func (m *member) inheritDeletions(event machine.Event) {
	var leases []claims.Lease
	switch event := event.(type) {
	case claims.Listed:
		leases = event.Leases
	case claims.Watched:
		leases = append(leases, event.Lease)
	case claims.Answered:
		leases = append(leases, event.Lease)
	}
	for _, lease := range leases {
		var stored marksWithDeletions
		if set, _ := buckets.ParseSet(lease.Group); set.Leader != m.names.Lease || lease.Abandoned || json.Unmarshal([]byte(lease.Marks), &stored) != nil {
			continue
		}
		m.eachController(func(s *sharded) {
			for _, parts := range stored.Deleted[s.Name()] {
				key := types.NamespacedName{Namespace: parts[0], Name: parts[1]}
				s.tenures[s.bucketOf(key)].owed.note(key, debt{deleted: true})
			}
		})
	}
}

// eachController calls a function with each controller's mu held.
func (m *member) eachController(visit func(*sharded)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.controllers {
		s.mu.Lock()
		visit(s)
		s.mu.Unlock()
	}
}
