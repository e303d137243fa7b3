package buckets

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/internal/injected/claims"
)

// Pods of different releases must agree on these. Each is the sixteenth digit that sha256sum prints for the text.
func TestOf(t *testing.T) {
	for _, c := range []struct {
		by              By
		namespace, name string
		want            int
	}{
		{ByNamespace, "team-a", "web", 0x4},
		{ByNamespace, "team-a", "db", 0x4},
		{ByNamespace, "", "team-a", 0x4},
		{ByKey, "team-a", "web", 0x3},
		{ByKey, "", "team-a", 0xc},
	} {
		if got := (Division{c.by, 16}).Of(types.NamespacedName{Namespace: c.namespace, Name: c.name}); got != c.want {
			t.Errorf("%+v is in bucket %d", c, got)
		}
	}
}

func TestGroup(t *testing.T) {
	set := Set{"1f0e.example.com", "0a1b2c3d", Division{ByKey, 16}}
	group := set.Group()
	if parsed, _ := ParseSet(group.GroupID); parsed != set || len(group.Units) != 16 || group.Units[3] != "1f0e.example.com.everyshard-key-0a1b2c3d.03-of-16" {
		t.Errorf("the group is %v, which is read as %v", group, parsed)
	}
}

func FuzzParseSet(f *testing.F) {
	f.Add("a.everyshard-key-0a1b2c3d.")
	f.Add("controller.queue.")
	f.Fuzz(func(t *testing.T, family string) {
		id := claims.GroupID{Family: family, Size: 2}
		if set, valid := ParseSet(id); valid && set.Group().GroupID != id {
			t.Errorf("%q is read as %v", family, set)
		}
	})
}
