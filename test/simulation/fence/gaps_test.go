package fence

import (
	"testing"

	"github.com/everyshard/everyshard/test/simulation/seeds"
)

func TestGaps(t *testing.T) {
	seeds.Gaps(t, "../../../docs/argocd-fence.md", []seeds.Gap{
		{Name: "New owner cannot write, and a step is stuck", Symptom: "stopped", Play: story(func(f *fleet) {
			f.running(2, template{})
			f.pod(1).LoseWrites(4 * leaseDuration)
			f.Run(2 * leaseDuration)
			f.pod(0).Holds()[0].Prolong(leaseDuration, false)
			f.pin(0, 1)
		})},
	})
}
