package planlease

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/sharding"
)

const example = `{"replicas":3,"moved":{"0":"0a1b2c3d4e5f 1a1b2c3d4e5f","2":"2a1b2c3d4e5f"}}`

func leaseWith(text string) *coordinationv1.Lease {
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"everyshard/plan": text}}}
}

func TestTheStoredFormat(t *testing.T) {
	plan := sharding.Plan{Replicas: 3, Moved: map[string]int{"0a1b2c3d4e5f": 0, "1a1b2c3d4e5f": 0, "2a1b2c3d4e5f": 2}}
	if diff := cmp.Diff(plan, Decode(leaseWith(example))); diff != "" {
		t.Error(diff)
	}
	lease := leaseWith("")
	if err := Encode(plan, lease); err != nil || lease.Annotations["everyshard/plan"] != example {
		t.Errorf("got %v and %v", lease.Annotations, err)
	}
}

func FuzzDecode(f *testing.F) {
	for _, text := range []string{example, "", `{"replicas":-1}`, `{"replicas":2,"moved":{"-4":"a","9":"a b"}}`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		lease := leaseWith(text)
		plan := Decode(lease)
		if err := Encode(plan, lease); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(plan, Decode(lease)); diff != "" {
			t.Error(diff)
		}
	})
}
