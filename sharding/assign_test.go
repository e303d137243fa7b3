package sharding

import (
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestLegacyURLFunctionAtTheEdges(t *testing.T) {
	// The FNV-1a-32 hash of "a" is 0xe40c292c, which no int32 holds.
	for name, test := range map[string]struct {
		replicas int
		cluster  *Cluster
		want     int
	}{
		"no replicas":        {0, &Cluster{Server: "a"}, -1},
		"negative replicas":  {-3, &Cluster{Server: "a"}, -1},
		"nil cluster":        {3, nil, 0},
		"largest int32":      {math.MaxInt32, &Cluster{Server: "a"}, 0xe40c292c - math.MaxInt32},
		"largest int":        {math.MaxInt, &Cluster{Server: "a"}, 0xe40c292c % math.MaxInt},
		"another spelling":   {1000, &Cluster{Server: " A./"}, 0xe40c292c % 1000},
		"pin":                {1000, &Cluster{Server: "a", Shard: pin(7)}, 7},
		"negative pin":       {1000, &Cluster{Server: "a", Shard: pin(-1)}, 0xe40c292c % 1000},
		"pin beyond 32 bits": {1000, &Cluster{Server: "a", Shard: pin(1<<32 + 1)}, 0xe40c292c % 1000},
	} {
		if got := LegacyDistributionByURLFunction(test.replicas)(test.cluster); got != test.want {
			t.Errorf("%s: shard %d, want %d", name, got, test.want)
		}
	}
}

func TestBadArgumentsAreNamed(t *testing.T) {
	for says, test := range map[string]struct {
		algorithm Algorithm
		replicas  int
	}{
		`"random": use one of legacy, round-robin`: {"random", 2},
		"-1 is out of range":                       {Legacy, -1},
		"10001 is out of range":                    {ConsistentHashing, MaxReplicas + 1},
	} {
		_, assignErr := Assign(test.algorithm, test.replicas, nil, nil)
		_, cacheErr := NewCache(test.algorithm, 0, test.replicas)
		for _, err := range []error{assignErr, cacheErr} {
			if err == nil || !strings.Contains(err.Error(), says) {
				t.Errorf("got %v, want %q", err, says)
			}
		}
	}
	if got, err := ParseAlgorithm(" Round-Robin\n"); got != RoundRobin || err != nil {
		t.Errorf("ParseAlgorithm = %q, %v", got, err)
	}
}

func TestParsePin(t *testing.T) {
	for text, want := range map[string]*int64{"1\n": pin(1), " 2\r\n": pin(2), "-1": pin(-1), "": nil, " ": nil} {
		if got, err := ParsePin(text); !cmp.Equal(got, want) || err != nil {
			t.Errorf("ParsePin(%q) = %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"one", "1.0", "99999999999999999999"} {
		if got, err := ParsePin(text); got != nil || err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("ParsePin(%q) = %v, %v", text, got, err)
		}
	}
}

func TestTheValidPinWithTheLowestIDWins(t *testing.T) {
	const server = "https://admin:hunter2@c1.example.com"
	forEachAlgorithm(t, func(t *testing.T, algorithm Algorithm) {
		a := mustAssign(t, algorithm, 3, []Cluster{
			{ID: "4", Name: "loser", Server: server, Shard: pin(1)},
			{ID: "3", Name: "winner", Server: server, Shard: pin(2)},
			{ID: "2", Name: server, Server: server, Shard: pin(3)},
			{ID: "1", Server: server},
		}, nil)
		if shard, _ := a.Shard(server); shard != 2 {
			t.Errorf("shard %d, want 2", shard)
		}
		const shown = "https://xxxxx@c1.example.com"
		want := []Warning{
			{IgnoredPin, shown, `cluster "` + shown + `" is pinned to shard 3, which does not exist, so the pin is ignored: use a shard from 0 to 2, or remove the pin`},
			{ConflictingPin, shown, `cluster "loser" is pinned to shard 1, in conflict with its duplicate "winner", whose pin to shard 2 wins: make the pins equal, or remove one`},
			{DuplicateServer, shown, `clusters "1", "` + shown + `", "winner", "loser" are duplicates of the server "` + shown + `", so they share shard 2`},
		}
		if diff := cmp.Diff(want, a.Warnings()); diff != "" {
			t.Error(diff)
		}
	})
}

func TestRendezvousBoundsBalanceAndMovementForEveryFleet(t *testing.T) {
	for seed := range uint64(100) {
		clusters, apps := inventFleet(seed, 1000, 100)
		ten, eleven := mustAssign(t, RendezvousURL, 10, clusters, apps), mustAssign(t, RendezvousURL, 11, clusters, nil)
		if fullest(ten) > 110 || fullest(eleven) > 100 || moved(ten, eleven) > 100 {
			t.Errorf("seed %d: fullest %d on 10 and %d on 11, %d moved", seed, fullest(ten), fullest(eleven), moved(ten, eleven))
		}
	}
}

func TestRendezvousKeepsItsLimitAtEverySize(t *testing.T) {
	for _, size := range []int{1, 2, 7, 30, 100} {
		clusters, _ := inventFleet(1, size, 0)
		for replicas := 1; replicas <= 120; replicas++ {
			limit := max(size*11/10/replicas, (size+replicas-1)/replicas)
			if got := fullest(mustAssign(t, RendezvousURL, replicas, clusters, nil)); got > limit {
				t.Errorf("%d clusters on %d shards: the fullest has %d, above %d", size, replicas, got, limit)
			}
		}
	}
}

func TestRendezvousLeavesRoomForPins(t *testing.T) {
	for pinned, wantFullest := range map[int]int{20: 27, 60: 60} {
		for shard := range int64(4) {
			clusters, _ := inventFleet(1, 100, 0)
			for i := range pinned {
				clusters[i].Shard = pin(shard)
			}
			if got := fullest(mustAssign(t, RendezvousURL, 4, clusters, nil)); got > wantFullest {
				t.Errorf("%d pinned to shard %d: the fullest has %d", pinned, shard, got)
			}
		}
	}
}

func TestRendezvousLeavesNoShardIdle(t *testing.T) {
	for seed := range uint64(200) {
		size := 1 + int(seed%25)
		clusters, _ := inventFleet(seed, size, 0)
		clusters[0].Shard = pin(0)
		for replicas := 1; replicas <= size+2; replicas++ {
			busy := slices.Compact(slices.Sorted(maps.Values(mustAssign(t, RendezvousURL, replicas, clusters, nil).Distribution())))
			if len(busy) != min(size, replicas) {
				t.Fatalf("seed %d: %d clusters on %d shards use only %v", seed, size, replicas, busy)
			}
		}
	}
}

func TestRendezvousMovesOneOfFourClustersToTheShardThatWasIdle(t *testing.T) {
	var clusters []Cluster
	for _, name := range []string{"east", "west", "north", "south"} {
		clusters = append(clusters, Cluster{Server: "https://" + name + ".example.com"})
	}
	if got := mustAssign(t, RendezvousURL, 4, clusters, nil); fullest(got) != 1 {
		t.Errorf("got %v", got.Distribution())
	}
}

// A change to these shards would split a fleet between two releases during a rollout.
func TestRendezvousIsFrozen(t *testing.T) {
	clusters, _ := inventFleet(1, 40, 0)
	for replicas, want := range map[int]string{3: "2200221021210211100021200010202021111212", 9: "8400621675267414600351478513877826533315"} {
		a := mustAssign(t, RendezvousURL, replicas, clusters, nil)
		var got []byte
		for _, c := range clusters {
			shard, _ := a.Shard(c.Server)
			got = append(got, "012345678"[shard])
		}
		if string(got) != want {
			t.Errorf("%d replicas: shards %s, want %s", replicas, got, want)
		}
	}
}

func TestAssignLeavesItsArgumentsAlone(t *testing.T) {
	forEachAlgorithm(t, func(t *testing.T, algorithm Algorithm) {
		clusters, apps := inventFleet(1, 20, 50)
		clusters[3].Server = strings.ToUpper(clusters[9].Server) + "/"
		wantClusters, wantApps := slices.Clone(clusters), slices.Clone(apps)
		mustAssign(t, algorithm, 3, clusters, apps)
		if !slices.Equal(clusters, wantClusters) || !slices.Equal(apps, wantApps) {
			t.Error("Assign changed its arguments")
		}
	})
}
