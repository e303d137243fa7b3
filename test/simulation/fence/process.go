package fence

import (
	"fmt"
	"strings"
	"time"

	"github.com/everyshard/everyshard/internal/injected/claims"
	"github.com/everyshard/everyshard/internal/injected/fence"
	"github.com/everyshard/everyshard/internal/injected/machine"
	"github.com/everyshard/everyshard/test/simulation/namespace"
	"github.com/everyshard/everyshard/test/simulation/world"
)

// process is one run of a pod's container. It has a hold for each Lease, in their order.
type process struct {
	*world.Process
	fleet *fleet
	pod   *pod
	view  view
	// viewAt is when the view last changed. Until staleUntil it hears of no change.
	viewAt, staleUntil time.Duration
	// ownSince has, for each cluster that its view assigns to it, since when.
	ownSince [maxClusters]time.Duration

	// The rest is a patched process's.
	*namespace.Client[*process]
	fence *fence.Machine
	// nonce is part of every identity that it writes, and of no other's.
	nonce string
	// wroteAt is when the server last took a write of it, and beatAt when it last took a heartbeat.
	wroteAt, beatAt time.Duration
	// unclaimed has the clusters that it last held while the server had no good claim of it.
	unclaimed [maxLeases]bool
	// stoppedAt has, for each cluster, when the process last held it for a stuck step alone.
	stoppedAt [maxLeases]time.Duration
	// coldUntil has, for each cluster, when the process will have filled its cache.
	coldUntil [maxClusters]time.Duration
	// wasBarred means that a list was forbidden before any had succeeded.
	wasBarred, hasListed bool
}

func (f *fleet) start(pod *pod) *process {
	f.made++
	p := &process{Process: f.Start(fmt.Sprintf("%s#%d", pod.name(), f.made)), fleet: f, pod: pod, nonce: fmt.Sprintf("(%d)", f.made)}
	f.processes = append(f.processes, p)
	if f.Tracing() {
		f.Log(fmt.Sprintf("%s starts as %+v", p.Name, pod.template))
	}
	for c := range maxClusters {
		p.Hold(unitOf(c))
	}
	for _, lease := range f.leasesOf(0) {
		p.Hold(unitOf(lease))
	}
	if !pod.template.stock {
		known := parts
		if pod.template.early {
			known = 0
		}
		p.fence = fence.New(claims.Config{Timings: timings, Host: pod.name(), Nonce: p.nonce, Seed: f.Uint64(), Container: pod.name()}, pod.template.failover, known)
		p.Client = f.Connect(p, p.Process, renewDeadline, p.step)
		nameOf := func(u world.Unit) string { return leaseNames[leaseOf(u)] }
		p.Patch(world.Drains{
			Patience: p.fence.DrainPatience(), Confined: true,
			Drained: func(units []world.Unit) { p.step(claims.Drained{Units: world.Names(units, nameOf)}) },
			Stuck:   func(u world.Unit, task string) { p.step(claims.Stuck{Unit: nameOf(u), Task: task}) },
		})
	}
	p.look()
	return p
}

func (p *process) owns(cluster int) bool { return p.view.homes[cluster] == p.pod.ordinal }

// named reports whether a Lease's holder is this process.
func (p *process) named(holder string) bool { return strings.Contains(holder, p.nonce) }

// look brings its view up to date.
func (p *process) look() {
	f, before := p.fleet, p.view
	if f.Now < p.staleUntil {
		p.After(p.staleUntil-f.Now, p.look)
		return
	}
	if p.view = f.viewFor(p.pod.template); p.view == before {
		return
	}
	if p.viewAt = f.Now; f.Tracing() {
		f.Log(fmt.Sprintf("%s sees %+v", p.Name, p.view))
	}
	for c, home := range p.view.homes {
		if before.shards == 0 || before.homes[c] != home {
			p.ownSince[c] = f.Now
			if p.knowsParts() && f.Mishap(0.3) {
				p.coolDown(c, f.Between(0, leaseDuration))
			}
		}
	}
	if p.fence != nil {
		p.assign()
		return
	}
	for c, hold := range p.Holds()[:maxClusters] {
		if p.owns(c) {
			hold.Shift(world.Active)
		} else if hold.Phase == world.Active {
			hold.Abandon()
		}
	}
	p.Admit(world.Never)
}

// coolDown has the process take some time to fill a cluster's cache.
func (p *process) coolDown(c int, length time.Duration) {
	p.coldUntil[c] = p.fleet.Now + length
	p.After(length, p.assign)
}

func (p *process) assign() {
	v := p.view
	assign := fence.Assign{Shard: p.pod.ordinal, Shards: v.shards, AllPatched: v.uniform, ShardOf: map[string]int{}, Cold: map[string]bool{}}
	for c, home := range v.homes {
		if home >= 0 {
			assign.ShardOf[leaseNames[c]], assign.Cold[leaseNames[c]] = home, p.fleet.Now < p.coldUntil[c]
		}
	}
	if v.split {
		assign.Split = map[string]bool{leaseNames[0]: true}
		for part := range parts {
			assign.PartShards = append(assign.PartShards, part%v.shards)
		}
	}
	p.step(assign)
}

func (p *process) terminate() {
	if p.fence == nil {
		p.kill()
		return
	}
	p.After(retryPeriod, p.kill)
	p.step(machine.Stop{})
}

// checkClaims notes, from the server's Leases, which clusters the process holds without a claim, and requires a cause for each.
func (p *process) checkClaims() {
	f := p.fleet
	for c, hold := range p.Holds() {
		if p.fence == nil || hold.Phase != world.Active && hold.Phase != world.Draining {
			continue
		}
		if hold.Phase == world.Draining && hold.IsStuck() {
			p.stoppedAt[c] = f.Now
		}
		before := p.unclaimed[c]
		if before && len(f.leasesOf(c)) > 1 && (hold.Phase == world.Draining || f.Now < f.changedAt(c)+news) {
			// A claim that comes late does not cover what began beside the holders of parts.
			continue
		}
		if p.unclaimed[c] = !p.named(f.Get(leaseNames[c]).Holder) || f.Now-p.beatAt > f.Soonest(renewDeadline); p.unclaimed[c] && !before {
			f.checkCause(p, c, "runs without a claim")
		}
	}
}

// step is the fence's loop.
func (p *process) step(event machine.Event) {
	f := p.fleet
	f.Steps++
	out := p.fence.Step(p.Clock(), event)
	if listed, ok := event.(claims.Listed); ok {
		p.hasListed = p.hasListed || listed.Outcome == machine.OK
		p.wasBarred = p.wasBarred || !p.hasListed && listed.Outcome == machine.Forbidden
	}
	for c, hold := range p.Holds() {
		hold.Ask(world.PhaseIn(out.Grant, leaseNames[c]))
	}
	p.Grant(out.AdmitUntil, func(hold *world.Hold, phase world.Phase) {
		if phase == world.Lapsed {
			f.checkCause(p, leaseOf(hold.Unit), "lets its claim lapse")
		}
	})
	p.checkClaims()
	if !out.Done {
		p.Do(out)
		return
	}
	p.ExitWhenIdle(p.kill)
}
