package statefulset

import (
	"slices"
	"testing"

	"github.com/everyshard/everyshard/internal/injected/ordinal"
	"github.com/everyshard/everyshard/test/simulation/seeds"
)

func TestGaps(t *testing.T) {
	seeds.Gaps(t, "../../../docs/protocol.md", []seeds.Gap{
		{Name: "Count declared too low", Symptom: "two owners", Play: story(func(c *cluster) {
			stale := stock(2)
			stale.declared = 1
			c.running(2, stale)
			stale.stock = false
			c.updateBelow(1, stale)
			c.Run(leaseDuration)
			c.rollOut(stale)
		})},
		{Name: "Copy with old bucket names", Symptom: "two owners", Play: story(func(c *cluster) {
			c.running(2, patched(3))
			old := c.leases[0].Record
			c.rollOut(patched(2))
			c.comeToRest()
			c.pod(1).Cut(2 * leaseDuration)
			c.restore(&c.leases[0], old)
		})},
		{Name: "Cut off and scaled away", Symptom: "two owners", Play: story(func(c *cluster) {
			c.set.readable = true
			c.running(3, patched(3))
			c.set.refusedUntil = c.Now + 2*leaseDuration
			c.remove(c.set.pod(0))
			c.Run(retryPeriod)
			c.pod(2).Cut(2 * leaseDuration)
			c.scale(2)
			c.Run(leaseDuration + retryPeriod)
			lower := &pod{template: c.set.updated}
			c.set.pods = slices.Insert(c.set.pods, 0, lower)
			c.start(lower)
			c.After(retryPeriod, c.resync)
		})},
		{Name: "Old entries brought back", Symptom: "stopped: bucket 2", Play: story(func(c *cluster) {
			c.running(3, patched(3))
			c.scale(2)
			c.Run(retryPeriod)
			c.pod(1).LoseWrites(2 * absenceGrace)
			c.lose(&c.leases[0], ordinal.Missing)
		})},
		{Name: "Stuck reconcile while the buckets change", Symptom: "stopped", Play: story(func(c *cluster) {
			c.set.readable = true
			c.running(3, patched(3))
			c.updateFrom(1, patched(2))
			c.awaitSteady()
			c.Run(retryPeriod)
			c.pod(1).buckets[1].Prolong(4*leaseDuration, false)
			c.rollOut(patched(2))
			c.Run(leaseDuration)
			c.pod(2).Freeze(4 * leaseDuration)
		})},
	})
}
