package argocd

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/everyshard/everyshard/sharding"
)

func TestAMovedClusterIsRequeuedOnceByItsNewOwner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before, after := cluster("red", 0), cluster("red", 1)
		loser, gainer := start(t, "legacy", 0, 2, before), start(t, "legacy", 1, 2, before)
		for _, p := range []*pod{loser, gainer} {
			p.with(func() { p.clusters = []sharding.Cluster{after} })
			p.ClusterUpdated(after)
		}
		gainer.wantRequeues(t, 0, []string{c1})
		if loser.manages(c1) || !gainer.manages(c1) || loser.evictions.Load() == 0 {
			t.Error("the update did not apply at once")
		}
		gainer.wantRequeues(t, time.Minute)
		loser.wantRequeues(t, 0)
	})
}

func TestATimerHealsAListThatLagged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		red, blue := cluster("1-red", 0), cluster("2-blue", 1)
		p := start(t, "legacy", 1, 2, red, blue)
		p.Relist()
		p.wantRequeues(t, time.Second)
		p.with(func() { p.clusters = []sharding.Cluster{blue} })
		p.wantRequeues(t, relistPeriod, []string{c1})
		if p.logged("in conflict") != 1 {
			t.Errorf("the conflict was logged %d times", p.logged("in conflict"))
		}
	})
}

func TestShardZeroRequeuesTheAppsOfADeletedCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := start(t, "legacy", 0, 2, cluster("red", 1))
		p.with(func() { p.clusters = nil })
		p.Relist()
		p.wantRequeues(t, time.Second, nil)
	})
}

func TestAFailedStartOwnsNothingUntilAListSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &pod{clusters: []sharding.Cluster{cluster("red", 0)}, unsynced: true}
		p.Replica = New(p, "legacy", 0, 2)
		p.run(t)
		p.wantRequeues(t, time.Minute)
		p.with(func() { p.unsynced, p.listErr = false, errors.New("no route") })
		p.wantRequeues(t, time.Second)
		if p.manages(c1) || p.IsManagedCluster(nil) || p.logged("no route") == 0 || valueOf(t, p.owner.metrics.unowned) == 0 {
			t.Errorf("owns something, or does not say why not")
		}
		p.with(func() { p.listErr = nil })
		if time.Sleep(relistPeriod + time.Second); !p.manages(c1) {
			t.Error("owns nothing after a list")
		}
	})
}

func TestAReplicaThatHasNeverListedGoesByItsApps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The pod's Destination takes a key for a server.
		p := &pod{listErr: errors.New("no key"), apps: []sharding.App{{Namespace: "https:/", Name: "c1.example.com"}}}
		p.Replica = New(p, "legacy", 0, 1)
		p.run(t)
		if time.Sleep(time.Minute); !p.manages(c1) || p.logged("no key") == 0 || valueOf(t, p.owner.metrics.unlisted) != 1 {
			t.Error("it does not manage the app's cluster, or does not say that it cannot list")
		}
		p.with(func() { p.listErr = nil })
		if time.Sleep(time.Minute); p.manages(c1) || valueOf(t, p.owner.metrics.unlisted) != 0 {
			t.Error("a list does not take the place of the apps")
		}
	})
}

func TestABurstOfAppsIsListedTogether(t *testing.T) {
	for algorithm, want := range map[string]int{"consistent-hashing": 2, "legacy": 0} {
		synctest.Test(t, func(t *testing.T) {
			p := start(t, algorithm, 0, 2)
			p.with(func() { p.lists = 0 })
			for range 1000 {
				p.AppsChanged()
				synctest.Wait()
			}
			p.wantRequeues(t, 5*time.Second)
			p.with(func() {
				if p.lists != want {
					t.Errorf("%s: %d lists, want %d", algorithm, p.lists, want)
				}
			})
		})
	}
}

func TestDynamicDistributionChangesShardAndCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := start(t, "legacy", 0, 1, cluster("red", 2))
		p.with(func() { p.count = 3 })
		p.wantRequeues(t, relistPeriod)
		if p.manages(c1) || p.manages("https://unknown") {
			t.Error("still owns everything")
		}
		if !p.UpdateShard(2) || p.UpdateShard(2) {
			t.Error("UpdateShard does not say whether the shard is new")
		}
		p.wantRequeues(t, time.Second, []string{c1})
		p.with(func() { p.count = 2 })
		p.wantRequeues(t, relistPeriod)
		if p.manages(c1) || p.logged("shard 2 of 2, so it takes no cluster") != 1 {
			t.Error("a shard beyond the count owns something, or does not say why not")
		}
	})
}

func TestEventsThatOnlyAListCanConfirm(t *testing.T) {
	p := &pod{}
	p.Replica = New(p, "round-robin", 0, 2)
	p.Init([]sharding.Cluster{cluster("red", 0)}, nil)
	p.ClusterAdded(sharding.Cluster{Server: "https://kubernetes.default.svc"})
	p.ClusterUpdated(sharding.Cluster{ID: "disabled", Server: "https://kubernetes.default.svc"})
	if diff := cmp.Diff(map[string]int{c1: 0}, p.GetDistribution()); diff != "" {
		t.Error(diff)
	}
	if _, known := p.IsManagedClusterByServer(c1 + ":443"); known {
		t.Error("a spelling that Argo CD cannot resolve is known")
	}
}

func TestAMisconfiguredReplicaOwnsNothingAndSaysSo(t *testing.T) {
	for _, test := range []struct {
		replicas, hostname string
		confirmed, owns    bool
		errors             int
	}{
		{"", "c-0", true, true, 0}, {"3 ", "c-0", true, true, 0}, {"three", "c-0", true, false, 2}, {"1", "c-1", true, false, 2}, {"3", "c-4", true, false, 2},
		{"1", "ip-10-0-1-23", false, true, 0}, {"3", "ip-10-0-1-23", false, false, 2},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := &pod{clusters: []sharding.Cluster{cluster("red", 0)}}
			env := map[string]string{"ARGOCD_CONTROLLER_REPLICAS": test.replicas}
			p.Replica = FromEnvironment(p, "legacy-url", func(name string) string { return env[name] }, Name{test.hostname, test.confirmed})
			p.run(t)
			time.Sleep(reminderPeriod + time.Second)
			if p.manages(c1) != test.owns || p.logged("error ") != test.errors || p.IsManagedCluster(&sharding.Cluster{SkipReconcile: true}) {
				t.Errorf("%+v: owns %t, with %d errors", test, p.manages(c1), p.logged("error "))
			}
		})
	}
}

func TestTrimPin(t *testing.T) {
	data := map[string][]byte{"shard": []byte("1\n")}
	if got := TrimPin(data); string(got["shard"]) != "1" || string(data["shard"]) != "1\n" {
		t.Errorf("got %q and left %q", got, data)
	}
	t.Setenv("EVERYSHARD_DISABLE", "true")
	if got := TrimPin(data); string(got["shard"]) != "1\n" {
		t.Errorf("got %q while disabled", got)
	}
}
