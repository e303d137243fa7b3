package cohort

import (
	"strings"
	"testing"
)

var names = Names{Lease: "leader", Self: "a_1", Digest: "0a1b"}

func TestLens(t *testing.T) {
	lens := Lens{Names: names}
	for i, step := range []struct {
		written     string
		shares      bool
		shown       string
		transitions int32
	}{
		{"b_2", true, "b_2", 0},
		{"b_2_cohort1-ffff", true, "b_2_cohort1-ffff", 1},
		{"b_2_cohort1-0a1b", false, "b_2_cohort1-0a1b", 2},
		// Becoming ready to share must not look like a renewal, and from then on an extension must not.
		{"b_2_cohort1-0a1b", true, "b_2_cohort1-0a1b", 2},
		{"vacant_cohort1-0a1b", true, "", 2},
		{"closed_cohort1-0a1b", true, "", 2},
		{"vacant_cohort1-0a1b", false, "vacant_cohort1-0a1b", 6},
		{"a_1_cohort1-0a1b", false, "a_1", 6},
	} {
		if shown, transitions := lens.Show(step.written, int32(i), step.shares); shown != step.shown || transitions != step.transitions {
			t.Errorf("step %d shows %q and %d, want %+v", i, shown, transitions, step)
		}
	}
}

func FuzzParseHolder(f *testing.F) {
	f.Add("a_1_cohort1-0a1b")
	f.Add("closed")
	f.Fuzz(func(t *testing.T, holder string) {
		h := ParseHolder(holder)
		if names.allowsWork(h) && (names.isStranger(h) || !strings.HasPrefix(holder, names.Self) && !strings.HasSuffix(holder, names.Digest)) {
			t.Errorf("%q allows work", holder)
		}
	})
}
