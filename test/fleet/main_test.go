package fleet_test

import (
	"testing"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// The variables that scenarios set, spelled as released.
const (
	countVar    = "STATEFUL_REPLICA_COUNT"
	failoverVar = "EVERYSHARD_FAILOVER"
	graceVar    = "EVERYSHARD_ABSENCE_GRACE"
	disableVar  = "EVERYSHARD_DISABLE"
)

type env = map[string]string

var countSources = []fleet.Source{fleet.Inferred, fleet.Declared, fleet.StatefulSet}

// longLease is for scenarios in which no claim should lapse, however starved of CPU the pods are.
var longLease = map[string]string{"lease-duration": "60s", "renew-deadline": "40s", "retry-period": rig.RetryPeriod.String()}

// endlessLease is for scenarios in which nothing may wait for a Lease to expire.
var endlessLease = map[string]string{"lease-duration": "1h", "renew-deadline": "30m", "retry-period": rig.RetryPeriod.String()}

// make test runs the tests whose names begin with TestCore, and make test-long the others.
func TestMain(m *testing.M) { fleet.Main(m) }
