package gate

import (
	"fmt"
	"testing"
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

// taker accepts any unit, and says when it has.
type taker chan struct{}

func (taker) Name() string                               { return "taker" }
func (taker) Units() []string                            { return nil }
func (taker) Queued() int                                { return 0 }
func (taker) Confined() bool                             { return true }
func (t taker) Promote(string) error                     { t <- struct{}{}; return nil }
func (taker) PromoteFailed(string, error, time.Duration) {}
func (taker) Demote(string)                              {}

// An Argo CD replica is granted its clusters one at a time, as each claim is answered.
func BenchmarkGrant500UnitsInTurn(b *testing.B) {
	units := make([]string, 500)
	for i := range units {
		units[i] = fmt.Sprintf("everyshard-cluster.c%d-example-com.%012x", i, i)
	}
	for b.Loop() {
		group, promoted := NewGroup[string](), make(taker)
		g := group.Add(promoted)
		for i := range units {
			group.Grant(machine.Grant[string]{Active: units[:i+1], AdmitUntil: time.Hour})
			<-promoted
		}
		group.Remove(g)
	}
}
