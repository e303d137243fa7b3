package ctrlruntime

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"

	"github.com/everyshard/everyshard/internal/injected/caches"
	"github.com/everyshard/everyshard/internal/injected/ctrlruntime/env"
	"github.com/everyshard/everyshard/internal/injected/report"
)

// Runnable is manager.Runnable.
type Runnable interface{ Start(context.Context) error }

// everywhere is a runnable that does not wait for the election.
type everywhere func(context.Context) error

func (e everywhere) Start(ctx context.Context) error { return e(ctx) }
func (everywhere) NeedLeaderElection() bool          { return false }

// Operator shards the controllers of one manager.
type Operator struct {
	settings env.Settings
	logger   report.Logger
	registry prometheus.Registerer
	tap      caches.Tap
	// followed is the config that the tap follows, if any.
	followed *rest.Config
	// add is the unpatched manager's Add.
	add      func(Runnable) error
	election Election
	lock     *lock

	mu sync.Mutex
	// deferred has the runnables whose place depends on what Start finds, until started is set.
	deferred []func() error
	started  bool
	// member is nil unless the manager has started, and is sharded.
	member *member
	// named has the controllers to shard that came before Start, and seen the names of all controllers.
	named []Controller
	seen  []string
}

// Configure reads the variables. It returns nil if the manager is to be an unpatched one.
func Configure(info, logError func(line string), registry prometheus.Registerer) *Operator {
	const prefix = "everyshard: "
	logger := report.Logger{Info: func(line string) { info(prefix + line) }, Error: func(line string) { logError(prefix + line) }}
	logger.Warn = logger.Error
	settings, err := env.Parse(os.Getenv)
	if err != nil {
		logger.Error(strings.ReplaceAll(err.Error(), "\n", "; ") + ". Until then the leader does all the work")
	}
	if len(settings.Controllers) == 0 {
		return nil
	}
	return &Operator{settings: settings, logger: logger, registry: registry}
}

// FollowWatches changes a config, so that a gained bucket waits for the informers of the clients that are made from it afterwards.
func (o *Operator) FollowWatches(config *rest.Config) {
	o.tap.Follow(config)
	o.followed = rest.CopyConfig(config)
}

// Add is the manager's. isCache says that the runnable is a cache, which a sharded controller may read.
func (o *Operator) Add(r Runnable, isCache bool) error {
	place := func() error { return o.placeCache(r) }
	shardable, isController := r.(Shardable)
	o.mu.Lock()
	defer o.mu.Unlock()
	if isController {
		if o.seen = append(o.seen, shardable.EveryshardName()); !o.settings.Names(shardable.EveryshardName()) {
			return o.add(r)
		}
		c := shardable.Everyshard()
		o.named, place = append(o.named, c), func() error { return o.placeController(r, c) }
	} else if !isCache {
		return o.add(r)
	}
	if o.started {
		return place()
	}
	o.deferred = append(o.deferred, place)
	return nil
}

func (o *Operator) placeCache(r Runnable) error {
	if o.member == nil {
		return o.add(r)
	}
	return o.add(everywhere(r.Start))
}

func (o *Operator) placeController(r Runnable, c Controller) error {
	if o.member == nil {
		return o.add(r)
	}
	if err := c.Unshardable(); err != nil {
		if o.started {
			o.member.withdraw(c.Name(), err)
		}
		return o.add(r)
	}
	return o.add(everywhere(newSharded(c, o.member).run))
}

// Start is the manager's, whose unpatched Start is given.
func (o *Operator) Start(ctx context.Context, unpatched func(context.Context) error) error {
	m, err := o.join(ctx)
	if err != nil {
		return err
	}
	err = unpatched(ctx)
	if m != nil && o.election.ReleaseOnCancel && !o.lock.hasLost() {
		m.resign()
	}
	return err
}

// join decides what is sharded, and gives the unpatched manager its runnables. It returns nil if nothing is.
func (o *Operator) join(ctx context.Context) (*member, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.started {
		return nil, nil
	}
	if refused, wanted := o.sortOut(); len(wanted) > 0 {
		m, err := o.newMember(ctx, wanted, refused)
		if o.member = m; err != nil {
			o.logger.Error(fmt.Sprintf("this pod shards no controller, and works only if it is the leader, because %v", err))
		} else {
			o.deferred = append(o.deferred, func() error { return o.add(everywhere(m.run)) })
		}
	}
	for _, place := range o.deferred {
		if err := place(); err != nil {
			return nil, err
		}
	}
	o.started, o.deferred = true, nil
	return o.member, nil
}

// sortOut reports the controllers that cannot be sharded, and returns their names apart from the other named ones'. mu is held.
func (o *Operator) sortOut() (refused, wanted []string) {
	var shardable []string
	for _, c := range o.named {
		if err := c.Unshardable(); err != nil {
			refused = append(refused, strings.ToLower(c.Name()))
			o.logger.Error(fmt.Sprintf("controller %q is not sharded, and runs as it does unpatched, because %v; take it out of %s", c.Name(), err, env.ControllersVariable))
		} else {
			shardable = append(shardable, strings.ToLower(c.Name()))
		}
	}
	slices.Sort(refused)
	return refused, slices.DeleteFunc(slices.Clone(o.settings.Controllers), func(name string) bool {
		return slices.Contains(refused, name) && !slices.Contains(shardable, name)
	})
}

// reportMissing logs the named controllers that the manager has not been given, and reports whether there are any.
func (o *Operator) reportMissing() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	missing := slices.DeleteFunc(slices.Clone(o.settings.Controllers), func(name string) bool {
		return slices.ContainsFunc(o.seen, func(seen string) bool { return strings.EqualFold(seen, name) })
	})
	if len(missing) > 0 {
		o.logger.Error(fmt.Sprintf("%s names %q, but this manager's controllers are %q. Correct the name, unless the operator adds that controller later. "+
			"Until then this pod works only if it is the leader, and then on every key", env.ControllersVariable, missing, o.seen))
	}
	return len(missing) > 0
}
