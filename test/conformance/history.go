package conformance

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"

	"github.com/everyshard/everyshard/sharding"
)

const maxSecrets = len(secretNames)

var (
	secretNames = [...]string{"red", "blue", "green", "gold", "pink"}
	// spellings are ways to write one host and path. The first is the plain one.
	spellings = []string{"https://%s.example.com%s", "https://%s.example.com%s/", "https://%s.example.com:443%s", "HTTPS://%s.EXAMPLE.com%s", "https://%s.example.com.%s"}
)

// serverURL spells the server with that number. Odd ones differ only in their path, as behind a proxy.
func serverURL(server, spelling int) string {
	if server%2 == 1 {
		return fmt.Sprintf(spellings[spelling], "proxy", fmt.Sprint("/k8s/clusters/c-", server))
	}
	return fmt.Sprintf(spellings[spelling], fmt.Sprint("c", server), "")
}

func randomID(random *rand.Rand) string { return fmt.Sprintf("%08x", random.Uint32()) }

// history is a small fleet, and the clusters that have come and gone in it.
type history struct {
	replicas int
	secrets  []secret
}

// secret is one registration of a server. The server's number, not its URL, says which are duplicates.
type secret struct {
	id, name         string
	server, spelling int
	pin              *int64
	deleted          bool
}

func (s secret) cluster() sharding.Cluster {
	cluster := sharding.Cluster{ID: s.id, Name: s.name, Server: serverURL(s.server, s.spelling)}
	if s.pin != nil {
		cluster.Shard = new(*s.pin)
	}
	return cluster
}

func randomHistory(random *rand.Rand, secrets int) history {
	h := history{replicas: 2 + random.IntN(2)}
	for _, name := range secretNames[:secrets] {
		s := secret{id: randomID(random), name: name, server: random.IntN(secrets/2 + 1), deleted: random.IntN(5) == 0}
		if random.IntN(2) == 0 {
			s.spelling = random.IntN(len(spellings))
		}
		if random.IntN(4) == 0 {
			// From one below the valid pins to one above.
			s.pin = new(int64(random.IntN(h.replicas+2) - 1))
		}
		h.secrets = append(h.secrets, s)
	}
	return h
}

func (h history) String() string {
	var text strings.Builder
	for _, s := range h.secrets {
		fmt.Fprintf(&text, "  %s: ID %s, server %s", s.name, s.id, s.cluster().Server)
		if s.pin != nil {
			fmt.Fprint(&text, ", pinned to ", *s.pin)
		}
		if s.deleted {
			text.WriteString(", deleted later")
		}
		text.WriteByte('\n')
	}
	return text.String()
}

func (h history) live() (secrets []secret, clusters []sharding.Cluster) {
	for _, s := range h.secrets {
		if !s.deleted {
			secrets, clusters = append(secrets, s), append(clusters, s.cluster())
		}
	}
	return secrets, clusters
}

// tellings are the ways in which a replica can come to know a history. The others are compared with the first.
var tellings = []struct {
	name string
	tell func(history, ClusterCache)
}{
	{"listed at the start", func(h history, cache ClusterCache) {
		_, clusters := h.live()
		cache.Init(clusters, nil)
	}},
	{"added in order", func(h history, cache ClusterCache) { tellEvents(h.secrets, cache) }},
	{"added in reverse", func(h history, cache ClusterCache) {
		reversed := slices.Clone(h.secrets)
		slices.Reverse(reversed)
		tellEvents(reversed, cache)
	}},
}

func tellEvents(secrets []secret, cache ClusterCache) {
	cache.Init(nil, nil)
	for _, s := range secrets {
		cache.Add(s.cluster())
		// A running replica asks between events, which a cache that computes lazily might remember.
		cache.IsManagedCluster(new(s.cluster()))
	}
	for _, s := range secrets {
		if s.deleted {
			cache.Delete(s.cluster())
		}
	}
}

// judge returns a counter-example for each requirement that fails.
func (h history) judge(newCache CacheConstructor) (map[Requirement]string, error) {
	secrets, clusters := h.live()
	failures := map[Requirement]string{}
	var first ownership
	for i, telling := range tellings {
		o, err := clusterOwnership(newCache, h.replicas, clusters, func(cache ClusterCache) { telling.tell(h, cache) })
		if err != nil {
			return nil, err
		}
		if i == 0 {
			first = o
		}
		for requirement, failure := range map[Requirement]string{
			Coverage:          o.unowned(clustersOnShards),
			Exclusivity:       o.shared(clustersOnShards),
			OneShardPerServer: splitServer(secrets, o),
			OrderIndependence: o.differsFrom(first, clustersOnShards, tellings[0].name, telling.name),
		} {
			if failure != "" && failures[requirement] == "" {
				failures[requirement] = fmt.Sprintf("%sThe clusters, %s:\n%v", failure, telling.name, h)
			}
		}
	}
	return failures, nil
}

func splitServer(secrets []secret, o ownership) string {
	for i, s := range secrets {
		first := slices.IndexFunc(secrets, func(other secret) bool { return other.server == s.server })
		if !slices.Equal(o[first].owners, o[i].owners) {
			shards := func(second []int) map[string]string {
				return map[string]string{o[first].item: clustersOnShards.list(o[first].owners), s.name: clustersOnShards.list(second)}
			}
			return fmt.Sprintf("%s and %s have one server and different shards (-want +got):\n%s",
				o[first].item, s.name, cmp.Diff(shards(o[first].owners), shards(o[i].owners)))
		}
	}
	return ""
}

type failingHistory struct {
	history
	counterExample string
}

// shrink simplifies the history until no single step leaves it failing.
func (h failingHistory) shrink(newCache CacheConstructor, requirement Requirement) (failingHistory, error) {
	for _, simpler := range h.simplifications() {
		failures, err := simpler.judge(newCache)
		if err != nil {
			return h, err
		}
		if failure, fails := failures[requirement]; fails {
			return failingHistory{simpler, failure}.shrink(newCache, requirement)
		}
	}
	return h, nil
}

// complexity orders histories: by secrets, then by replicas, then by what is left to simplify.
func (h history) complexity() []int {
	return []int{len(h.secrets), h.replicas, len(h.simplifications())}
}

func (h history) simplifications() []history {
	var all []history
	if h.replicas > 1 {
		all = append(all, history{h.replicas - 1, h.secrets})
	}
	for i, s := range h.secrets {
		replace := func(with ...secret) {
			all = append(all, history{h.replicas, slices.Concat(h.secrets[:i], with, h.secrets[i+1:])})
		}
		replace()
		plain, unpinned, kept := s, s, s
		plain.spelling, unpinned.pin, kept.deleted = 0, nil, false
		for _, simpler := range []secret{plain, unpinned, kept} {
			if simpler != s {
				replace(simpler)
			}
		}
	}
	return all
}
