package scale

import (
	"fmt"
	"testing"
	"time"

	"github.com/everyshard/everyshard/internal/injected/balance"
	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/drain"
	"github.com/everyshard/everyshard/internal/injected/fence"
	"github.com/everyshard/everyshard/internal/injected/gate"
	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/internal/injected/report"
)

var config = claims.Config{Timings: machine.Timings{LeaseDuration: time.Minute, RenewDeadline: 40 * time.Second, RetryPeriod: 10 * time.Second}, Host: "pod", Nonce: "n"}

// process runs a state machine with its drains, its gate and its reporter. It is alone with
// a server that accepts every request at once, so all the time that it takes is its own.
type process struct {
	// stepMachine also works out the machine's status, as a mode does after each step.
	stepMachine func(time.Duration, machine.Event) claims.Output
	gates       *gate.Group[string]
	gate        *gate.Gate[string]
	drains      *drain.Drains[string]
	reporter    *report.Reporter[string]

	now     time.Duration
	out     claims.Output
	version uint64
	events  []machine.Event
}

type idleController struct{}

func (idleController) Name() string                               { return "idle" }
func (idleController) Units() []string                            { return nil }
func (idleController) Confined() bool                             { return true }
func (idleController) Queued() int                                { return 0 }
func (idleController) Promote(string) error                       { return nil }
func (idleController) PromoteFailed(string, error, time.Duration) {}
func (idleController) Demote(string)                              {}

// start returns a process that has claimed all its units.
func start(tb testing.TB, units int, first machine.Event, step func(time.Duration, machine.Event) claims.Output) *process {
	p := &process{stepMachine: step, gates: gate.NewGroup[string](), reporter: report.New[string](report.Config{Metrics: report.NoMetrics})}
	p.gate, p.drains = p.gates.Add(idleController{}), drain.New[string](p.gates, config.RetryPeriod, config.DrainPatience())
	tb.Cleanup(func() { p.gates.Remove(p.gate) })
	if p.run(first); len(p.out.Active) != units {
		tb.Fatalf("%d units are active, want %d", len(p.out.Active), units)
	}
	return p
}

func startFence(tb testing.TB, clusters int) (*process, *claims.View) {
	m, assign := fence.New(config, false, 0), fence.Assign{Shards: 1, ShardOf: map[string]int{}}
	for i := range clusters {
		assign.ShardOf[fmt.Sprintf("%sc%d-example-com.%012x", fence.Prefix, i, i)] = 0
	}
	return start(tb, clusters, assign, func(now time.Duration, event machine.Event) claims.Output {
		defer m.Status()
		return m.Step(now, event)
	}), &m.View
}

// startLeaseMode divides the buckets among reconcilers of 100.
func startLeaseMode(tb testing.TB, buckets int) (*process, *claims.View) {
	const size = 100
	m, serve := balance.New(config), balance.Serve{}
	for r := range buckets / size {
		group := claims.Group{GroupID: claims.GroupID{Family: fmt.Sprint("reconciler-", r), Size: size}}
		for b := range size {
			group.Units = append(group.Units, fmt.Sprintf("%s.%02d", group.Family, b))
		}
		serve.Groups = append(serve.Groups, group)
	}
	return start(tb, buckets, serve, func(now time.Duration, event machine.Event) claims.Output {
		defer m.Status()
		return m.Step(now, event)
	}), &m.View
}

// run gives the machine an event, and then all that follows from it.
func (p *process) run(event machine.Event) {
	for p.events = append(p.events, event); len(p.events) > 0 && !p.out.Done; p.events = p.events[1:] {
		p.step(p.events[0])
		for event := p.drains.Next(p.now); event != nil; event = p.drains.Next(p.now) {
			p.step(event)
		}
	}
}

func (p *process) step(event machine.Event) {
	p.out = p.stepMachine(p.now, event)
	p.gates.Grant(p.drains.Follow(p.now, p.out.Grant))
	p.reporter.BeginStep(p.now, p.out.Grant)
	for _, request := range p.out.Requests {
		if request.Verb == machine.List {
			p.events = append(p.events, claims.Listed{ResourceVersion: p.version})
			continue
		}
		lease := p.stored(request.Lease)
		p.events = append(p.events, claims.Answered{Name: lease.Name, Lease: lease}, claims.Watched{Lease: lease})
	}
}

func (p *process) stored(lease claims.Lease) claims.Lease {
	p.version++
	lease.UID, lease.ResourceVersion = "uid", p.version
	return lease
}

func (p *process) shutDown() {
	p.gates.Stop(p.gate)
	for p.run(machine.Stop{}); !p.out.Done; p.run(machine.Stop{}) {
		<-p.gates.Progress()
	}
}
