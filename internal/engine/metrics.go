package engine

import (
	"time"

	"github.com/everyshard/everyshard/internal/protocol"
)

// Metrics receives the measurements of one membership, from one goroutine.
type Metrics interface {
	// Buckets gives the number that this pod holds, and the number that it knows no owner for.
	Buckets(held, unowned int)
	// Handoff counts a bucket given up, with the time from its drain's start to its release.
	Handoff(took time.Duration)
	RenewalFailed()
}

// NewMetrics makes the metrics of a membership. It is a variable because older
// releases of knative.dev/pkg have no OpenTelemetry: where there is, an init
// function sets it.
var NewMetrics = func(protocol.Fleet) Metrics { return noMetrics{} }

type noMetrics struct{}

func (noMetrics) Buckets(int, int)      {}
func (noMetrics) Handoff(time.Duration) {}
func (noMetrics) RenewalFailed()        {}
