package argocd

import "github.com/everyshard/everyshard/sharding"

// ownership is an assignment as one shard sees it. Its zero value owns nothing.
type ownership struct {
	assignment *sharding.Assignment
	shard      int
}

func (o ownership) owns(server string) bool {
	if o.assignment == nil || !o.assignment.Registered(server) || o.assignment.Skipped(server) {
		return false
	}
	shard, _ := o.assignment.Shard(server)
	return shard == o.shard
}

// announce logs what has changed since its last call. It returns the servers
// gained, and whether there may be apps to queue.
func (r *Replica) announce() (gained map[string]bool, requeue bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before, now := r.announced, ownership{r.cache.Assignment(), r.cache.Shard()}
	if now == before {
		return nil, false
	}
	r.announced = now

	warned := make(map[sharding.Warning]bool)
	for _, warning := range now.assignment.Warnings() {
		if warned[warning] = true; !r.warned[warning] {
			r.log.Warnf("everyshard: %s", warning.Message)
		}
	}
	r.warned = warned

	gained = make(map[string]bool)
	for server, shard := range now.assignment.Distribution() {
		switch owned, owns := before.owns(server), now.owns(server); {
		case owns && !owned:
			gained[server] = true
			r.log.Infof("everyshard: this pod now manages %q", sharding.RedactServer(server))
		case owned && !owns:
			r.log.Infof("everyshard: this pod no longer manages %q, which is on shard %d", sharding.RedactServer(server), shard)
		}
	}
	return gained, len(gained) > 0 || now.gainsStrayApps(before)
}

// gainsStrayApps reports whether the shard may have gained apps that are aimed
// at no known cluster. They are shard 0's.
func (o ownership) gainsStrayApps(before ownership) bool {
	if o.shard != 0 {
		return false
	}
	if before.assignment == nil || before.shard != 0 {
		return true
	}
	for server := range before.assignment.Distribution() {
		if !o.assignment.Registered(server) {
			return true
		}
	}
	return false
}
