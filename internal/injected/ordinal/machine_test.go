package ordinal

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/everyshard/everyshard/internal/injected/machine"
)

var unreadable = Scaled{Unavailable: true}

func replicas(n int) Scaled { return Scaled{Range: Range{End: n}, Settled: true} }

func withFailover(c *Config) { c.Failover = true }

func declaring(n int) func(*Config) { return func(c *Config) { c.Declared = n } }

func TestFirstRecordMakesLoansWait(t *testing.T) {
	for name, tc := range map[string]struct {
		count    Scaled
		edit     func(*Config)
		ordinals []int
		wait     time.Duration
	}{
		"a lone pod that infers the count": {unreadable, nil, []int{0}, time.Minute},
		"pods with a gap between them":     {unreadable, nil, []int{0, 2}, time.Minute},
		"a fresh install":                  {unreadable, nil, []int{0, 1}, 10 * time.Second},
		"a declared count":                 {unreadable, declaring(1), []int{0}, 10 * time.Second},
		"a watched StatefulSet":            {replicas(1), nil, []int{0}, 10 * time.Second},
		"failover":                         {unreadable, withFailover, []int{0}, 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			f.buckets, f.count = 4, tc.count
			for _, ordinal := range tc.ordinals {
				f.start(ordinal, tc.edit)
			}
			f.wait(tc.wait - f.now - time.Second)
			if record := f.lease.Record; record.Holders[0] != 0 || record.Holders[3] != Nobody {
				t.Fatalf("the holders are %v a second early, want only the pods' own buckets", record.Holders)
			}
			f.wait(2 * time.Second)
			if f.lease.Record.Holders[3] == Nobody {
				t.Fatalf("bucket 3 is not lent after %s", f.now)
			}
		})
	}
}

func TestSteadyFleetOnlyBeats(t *testing.T) {
	f := steadyFleet(t, replicas(4), nil)
	writes, promotions := f.writes, f.processes[0].promotions
	f.scale(Scaled{Range: Range{End: 4}})
	f.scale(replicas(4))
	f.wait(10 * time.Minute)
	if perMinute := (f.writes - writes) / 10; perMinute < 24 || perMinute > 30 {
		t.Errorf("%d writes a minute, want one per pod and jittered retry period", perMinute)
	}
	if f.processes[0].promotions != promotions {
		t.Error("an update that left the range alone caused a handoff")
	}
}

func TestCanaryLeavesUnpatchedPodsBucketsAlone(t *testing.T) {
	f := newFleet(t)
	f.start(3, nil)
	f.wait(time.Hour)
	f.want([]int{3, 4, 5, 6, 7})
	f.wantFindings(map[Cause][]int{NoMember: {0, 1, 2}})
}

func TestHandoffWaitsForTheDrain(t *testing.T) {
	f := steadyFleet(t, unreadable, nil)
	f.processes[3].slow = true
	f.start(4, nil)
	f.wait(time.Hour)
	f.want([]int{0, 7}, []int{1, 6}, []int{2, 5}, []int{3}, nil)
	f.wantFindings(map[Cause][]int{InTransit: {4}})
	f.tell(f.processes[3], Drained{Units: []int{4}})
	f.want([]int{0, 7}, []int{1, 6}, []int{2, 5}, []int{3}, []int{4})
}

func TestScaleDown(t *testing.T) {
	t.Run("inferred waits out the grace", func(t *testing.T) {
		f := steadyFleet(t, unreadable, nil)
		f.tell(f.processes[3], machine.Stop{})
		f.wait(4 * time.Minute)
		f.want([]int{0, 4, 7}, []int{1, 6}, []int{2, 5})
		f.wantFindings(map[Cause][]int{AwaitingGrace: {3}})
		f.wait(time.Minute)
		f.wantFindings(nil)
	})
	t.Run("the StatefulSet shrinks once settled", func(t *testing.T) {
		f := steadyFleet(t, replicas(4), nil)
		f.scale(Scaled{Range: Range{End: 3}})
		f.tell(f.processes[3], machine.Stop{})
		f.wantFindings(map[Cause][]int{Departed: {3}})
		f.scale(replicas(3))
		f.wantFindings(nil)
	})
	t.Run("a killed pod's bucket follows after a lease duration", func(t *testing.T) {
		f := steadyFleet(t, replicas(4), nil)
		f.kill(f.processes[3])
		f.scale(replicas(3))
		f.wait(time.Minute)
		f.want([]int{0, 3, 7}, []int{1, 4, 6}, []int{2, 5})
	})
	t.Run("a stale declared count is reported", func(t *testing.T) {
		f := steadyFleet(t, unreadable, declaring(4))
		f.tell(f.processes[3], machine.Stop{})
		f.wait(time.Hour)
		f.wantFindings(map[Cause][]int{NoMember: {3}})
		f.scale(replicas(3))
		f.wantFindings(map[Cause][]int{StaleCount: nil})
	})
}

func TestDeadPod(t *testing.T) {
	t.Run("keeps its own bucket", func(t *testing.T) {
		f := steadyFleet(t, unreadable, nil)
		f.kill(f.processes[1])
		f.wait(50 * time.Second)
		f.want([]int{0, 7}, []int{2, 5}, []int{3, 4})
		f.wait(10 * time.Second)
		f.want([]int{0, 6, 7}, []int{2, 5}, []int{3, 4})
		f.wantFindings(map[Cause][]int{Departed: {1}})
	})
	t.Run("loses it under failover", func(t *testing.T) {
		f := steadyFleet(t, unreadable, withFailover)
		f.kill(f.processes[1])
		f.wait(time.Minute)
		f.want([]int{0, 1, 7}, []int{2, 5, 6}, []int{3, 4})
	})
	t.Run("keeps it if its own entry has failover off", func(t *testing.T) {
		f := steadyFleet(t, unreadable, func(c *Config) { c.Failover = c.Ordinal != 1 })
		f.kill(f.processes[1])
		f.wait(4 * time.Minute)
		f.want([]int{0, 6, 7}, []int{2, 5}, []int{3, 4})
	})
}

func TestRestartInheritsAtOnce(t *testing.T) {
	f := steadyFleet(t, unreadable, nil)
	f.kill(f.processes[1])
	f.start(1, nil)
	f.want([]int{0, 7}, []int{1, 6}, []int{2, 5}, []int{3, 4})

	f.kill(f.processes[1])
	f.start(1, func(c *Config) { c.Misconfigured = true })
	f.want([]int{0, 6, 7}, []int{1}, []int{2, 5}, []int{3, 4})
}

func TestSupersededProcessStaysOutWhileItsSuccessorLives(t *testing.T) {
	for name, end := range map[string]func(*fleet, *process){
		"the successor leaves": func(f *fleet, p *process) { f.tell(p, machine.Stop{}); f.wait(10 * time.Second) },
		"the successor dies":   func(f *fleet, p *process) { f.kill(p); f.wait(61 * time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			f.buckets = 2
			old := f.start(0, nil)
			f.wait(time.Minute)
			successor := f.start(0, nil)
			f.wait(time.Hour)
			f.want(nil, []int{0, 1})
			if !old.Status(f.now).Superseded || successor.promotions != 2 {
				t.Fatalf("superseded: %t; the successor promoted %d times", old.Status(f.now).Superseded, successor.promotions)
			}
			end(f, successor)
			f.want([]int{0, 1})
		})
	}
}

func TestCutOffLoansFailClosedAndOwnBucketsFailOpen(t *testing.T) {
	f := steadyFleet(t, unreadable, nil)
	p := f.processes[0]
	p.outcome = machine.Failed
	for range 120 {
		if f.wait(time.Second); p.out.AdmitUntil <= f.now {
			t.Fatalf("its own bucket stalls at %s", f.now)
		}
	}
	f.want([]int{0}, []int{1, 6, 7}, []int{2, 5}, []int{3, 4})
	p.outcome = machine.OK
	f.wait(11 * time.Second)
	f.want([]int{0, 7}, []int{1, 6}, []int{2, 5}, []int{3, 4})
}

func TestFirstPodBackFromAnOutageWaitsForTheOthers(t *testing.T) {
	f := steadyFleet(t, unreadable, nil)
	for _, p := range f.processes {
		p.outcome = machine.Failed
	}
	f.wait(time.Hour)
	f.want([]int{0}, []int{1}, []int{2}, []int{3})

	f.processes[0].outcome = machine.OK
	f.wait(15 * time.Second)
	f.want([]int{0, 7}, []int{1}, []int{2}, []int{3})
	for _, p := range f.processes {
		p.outcome = machine.OK
	}
	f.wait(11 * time.Second)
	f.want([]int{0, 7}, []int{1, 6}, []int{2, 5}, []int{3, 4})
}

func TestStuckBucketIsServedUntilItsReconcileReturns(t *testing.T) {
	f := steadyFleet(t, unreadable, nil)
	borrower := f.processes[3]
	borrower.slow = true
	f.start(4, nil)
	f.tell(borrower, Stuck{Unit: 4})
	f.wait(time.Hour)
	f.want([]int{0, 7}, []int{1, 6}, []int{2, 5}, []int{3, 4}, nil)
	f.wantFindings(nil)

	// The reconciles that began in the meantime need a drain of their own.
	f.tell(borrower, Drained{Units: []int{4}})
	f.want([]int{0, 7}, []int{1, 6}, []int{2, 5}, []int{3}, nil)
	f.tell(borrower, Drained{Units: []int{4}})
	f.want([]int{0, 7}, []int{1, 6}, []int{2, 5}, []int{3}, []int{4})
}

func TestEntryNamesTheFirstHoldupsWhileTheyLast(t *testing.T) {
	f := newFleet(t)
	p := f.start(0, nil)
	f.wait(time.Minute)
	p.slow = true
	f.start(1, nil)
	lent := slices.Clone(p.out.Draining)
	for i, b := range lent {
		f.tell(p, Stuck{Unit: b, Task: "k" + strings.Repeat("é", 1000*i)})
	}
	f.wait(10 * time.Second)
	cut := "k" + strings.Repeat("é", 149)
	if got, want := f.lease.Record.Member(0).Holdups, []Holdup{{lent[0], "k"}, {lent[1], cut}, {lent[2], cut}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	f.tell(p, Drained{Units: lent})
	f.wait(10 * time.Second)
	if got := f.lease.Record.Member(0).Holdups; got != nil {
		t.Errorf("got %v after the tasks returned", got)
	}
}

func TestStatusTellsOfAStaleCount(t *testing.T) {
	f := steadyFleet(t, replicas(4), nil)
	for _, count := range []Scaled{unreadable, replicas(4)} {
		f.scale(count)
		if status := f.processes[0].Status(f.now); status.CountStale != count.Unavailable || status.Count.Range.Len() != 4 {
			t.Errorf("after %+v: stale is %t and the count %+v", count, status.CountStale, status.Count)
		}
	}
}

func TestStartingPodThatCannotReadRunsOnlyIfForbidden(t *testing.T) {
	f := newFleet(t)
	for ordinal, outcome := range []machine.Outcome{machine.Forbidden, machine.Failed, machine.Forbidden} {
		p := f.create(ordinal, func(c *Config) { c.Failover = ordinal == 2 })
		p.outcome = outcome
		f.tell(p, f.count)
	}
	f.wait(time.Hour)
	f.want([]int{0}, nil, nil)

	for _, p := range f.processes {
		p.outcome = machine.OK
	}
	f.wait(11 * time.Second)
	f.want([]int{0}, []int{1}, []int{2})
	if promotions := f.processes[0].promotions; promotions != 1 {
		t.Errorf("its own bucket was promoted %d times, want it claimed in place", promotions)
	}
	f.wait(time.Minute)
	f.wantFindings(nil)
}

func TestLostRecordMovesNothing(t *testing.T) {
	for name, lose := range map[string]func(f *fleet, old *Record){
		"deleted": func(f *fleet, _ *Record) { f.replace(Missing, nil) },
		"corrupt": func(f *fleet, _ *Record) { f.replace(Corrupt, nil) },
		"rewound": func(f *fleet, old *Record) { f.store(old) },
	} {
		t.Run(name, func(t *testing.T) {
			f := steadyFleet(t, unreadable, nil)
			old := f.lease.Record
			f.wait(time.Minute)
			lose(f, old)
			f.wait(3 * time.Minute)
			f.want([]int{0, 7}, []int{1, 6}, []int{2, 5}, []int{3, 4})
			for _, p := range f.processes {
				if p.promotions != 2 {
					t.Errorf("%s promoted %d times, want 2", p.Pod, p.promotions)
				}
			}
		})
	}
}

func TestLostRecordStillReservesARolledBackPod(t *testing.T) {
	f := steadyFleet(t, unreadable, nil)
	f.tell(f.processes[3], machine.Stop{})
	f.replace(Missing, nil)
	f.wait(4 * time.Minute)
	f.wantFindings(map[Cause][]int{AwaitingGrace: {3}})
}

func TestUnknownVersionIsNeverWritten(t *testing.T) {
	f := steadyFleet(t, unreadable, nil)
	f.replace(UnknownVersion, nil)
	f.start(4, nil)
	f.wait(time.Hour)
	f.want([]int{0}, []int{1}, []int{2}, []int{3}, nil)
	if f.lease.Content != UnknownVersion {
		t.Fatal("the record was overwritten")
	}
}

func TestNamesSwitchWhenEveryMemberAgrees(t *testing.T) {
	f := newFleet(t)
	f.buckets = 2
	f.start(0, nil)
	f.start(1, nil)
	f.wait(time.Minute)

	f.buckets = 4
	f.tell(f.processes[1], machine.Stop{})
	f.start(1, nil)
	f.want([]int{0}, []int{1})
	f.wantFindings(map[Cause][]int{NamesDiffer: nil})

	f.tell(f.processes[0], machine.Stop{})
	f.start(0, nil)
	f.want([]int{0, 3}, []int{1, 2})
}

func TestStopGivesUpALoanButWaitsForTheOwnBucket(t *testing.T) {
	f := steadyFleet(t, unreadable, nil)
	p := f.processes[3]
	p.slow = true
	f.tell(p, machine.Stop{})
	f.wait(8 * time.Second)
	f.want([]int{0, 7}, []int{1, 6}, []int{2, 5}, nil)
	f.wait(time.Hour)
	f.want([]int{0, 4, 7}, []int{1, 6}, []int{2, 5}, nil)
	if f.lease.Record.Holders[3] != 3 {
		t.Fatal("its own bucket was released before it had drained")
	}
	f.tell(p, Drained{Units: []int{3}})
	f.want([]int{0, 4, 7}, []int{1, 6}, []int{2, 5})
}

func TestStopDoesNotWaitLongForAnUnreachableServer(t *testing.T) {
	f := steadyFleet(t, unreadable, nil)
	p := f.processes[3]
	p.outcome = machine.Failed
	f.tell(p, machine.Stop{})
	f.wait(machine.MaxFarewell)
	if !p.out.Done {
		t.Fatal("still running")
	}
}
