package ctrlruntime

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/internal/injected/caches"
	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/cohort"
	"github.com/everyshard/everyshard/internal/injected/ctrlruntime/buckets"
	"github.com/everyshard/everyshard/internal/injected/ctrlruntime/env"
)

// idle is a controller that is never started.
type idle struct{ Controller }

func (idle) Name() string { return "job" }
func (idle) Workers() int { return 1 }

// withOneBucket returns a member with one controller, and what that owes.
func withOneBucket(leader string) (*member, *owed) {
	division := buckets.Division{By: buckets.ByKey, Count: 1}
	m := &member{
		operator: &Operator{settings: env.Settings{Division: division}, lock: &lock{}},
		names:    cohort.Names{Lease: leader}, buckets: buckets.Set{Leader: leader, Digest: "0a1b2c3d", Division: division}.Group(),
	}
	return m, &newSharded(idle{}, m).tenures[m.buckets.Units[0]].owed
}

func key(name string) types.NamespacedName { return types.NamespacedName{Namespace: "ci", Name: name} }

func release(m *member) claims.Watched {
	return claims.Watched{Lease: claims.Lease{Claim: claims.Claim{Group: m.buckets.GroupID, Marks: m.withDeletions(m.buckets.Units[0], `{"versions":{"a":7}}`)}}}
}

func TestReleaseCarriesTheDeletionsThatAreOwed(t *testing.T) {
	giver, owes := withOneBucket("lock")
	owes.note(key("skipped"), debt{})
	for _, name := range []string{"done", "deleted again", "odd/name"} {
		owes.note(key(name), debt{deleted: true})
	}
	begunWith := owes.debts[key("deleted again")]
	owes.note(key("deleted again"), debt{})
	owes.settle(key("deleted again"), begunWith)
	owes.settle(key("done"), owes.debts[key("done")])

	event := release(giver)
	if marks, _ := caches.ParseMarks(event.Lease.Marks); marks.Versions["a"] != 7 {
		t.Errorf("the marks are lost in %s", event.Lease.Marks)
	}
	for leader, want := range map[string][]types.NamespacedName{"lock": {key("odd/name"), key("deleted again")}, "another-operator": nil} {
		taker, inherited := withOneBucket(leader)
		if taker.inheritDeletions(event); !slices.Equal(inherited.latestFirst(), want) {
			t.Errorf("a pod of %s inherits %v, want %v", leader, inherited.latestFirst(), want)
		}
	}
}

func TestReleaseFitsALease(t *testing.T) {
	m, owes := withOneBucket("lock")
	for i := range 50_000 {
		owes.note(key(fmt.Sprint("job-", i)), debt{deleted: true})
	}
	if size := len(release(m).Lease.Marks); size < roomForDeletions/2 || size > roomForDeletions*11/10 {
		t.Errorf("the marks take %d bytes", size)
	}
}

func TestOldDebtsAreForgotten(t *testing.T) {
	var owes owed
	owes.note(key("recent"), debt{})
	owes.sweptAt = time.Now().Add(-2 * owedFor)
	owes.debts[key("old")] = debt{notedAt: owes.sweptAt}
	if owes.note(key("new"), debt{}); !slices.Equal(owes.latestFirst(), []types.NamespacedName{key("new"), key("recent")}) {
		t.Errorf("the keys are %v", owes.latestFirst())
	}
}
