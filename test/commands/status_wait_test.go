package commands

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/everyshard/everyshard/internal/cli/clitest"
	"github.com/everyshard/everyshard/test/internal/rig"
)

// meanwhile runs status with --wait, and calls act once the command has looked several times.
func (s *site) meanwhile(ctx context.Context, flags string, act func(away *atomic.Bool, looked func())) clitest.Outcome {
	s.Helper()
	var away atomic.Bool
	var looks atomic.Int32
	watcher := *s
	watcher.intercept(func(r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/statefulsets/ctl") {
			looks.Add(1)
		}
		if away.Load() {
			// The server refuses this. client-go would hide a broken connection by trying again.
			r.URL.RawQuery = "timeout=never"
		}
	})
	ended := make(chan clitest.Outcome, 1)
	go func() {
		ended <- clitest.Run(ctx, "status ctl --wait 1h --interval 20ms "+flags, "--kubeconfig", watcher.kubeconfig, "-n", s.Namespace)
	}()
	looked := func() {
		before := looks.Load()
		s.await("several looks", func() bool { return looks.Load() > before+2 || len(ended) > 0 })
		if len(ended) > 0 {
			s.Fatal("the wait ended early:", <-ended)
		}
	}
	looked()
	act(&away, looked)
	return <-ended
}

func TestStatusWaitsForARollout(t *testing.T) {
	s := launch(t, rig.Workload{Buckets: 1, Replicas: 1})
	s.everyshard("status --wait 1ms").Expect(t, 1, "ctl-0 is", "not settled after 1ms")
	s.markRunning("ctl", 0)
	s.setReady("ctl-0", "True")
	s.everyshard("status --wait 3m -o json").Expect(t, 0, `"settled": true`)

	t.Log("a finalizer holds the rollout up, while the old pod still has its bucket")
	s.kubectl("", "patch pod ctl-0 -p", `{"metadata":{"finalizers":["example.com/hold"]}}`).Expect(t, 0)
	s.kubectl("", "rollout restart statefulset/ctl").Expect(t, 0)
	s.everyshard("status --wait 100ms").Expect(t, 1, "Not settled: a rollout")
	o := s.meanwhile(t.Context(), "", func(away *atomic.Bool, looked func()) {
		away.Store(true)
		looked()
		away.Store(false)
		s.kubectl("", "patch pod ctl-0 --type=merge -p", `{"metadata":{"finalizers":null}}`).Expect(t, 0)
		s.pretendToRun()
	})
	if s.expectNone(o.Expect(t, 0, "still watching", "exactly one owner"), "Not settled"); strings.Count(o.Stdout, "mode stock") != 1 {
		t.Error("want only the last report, got", o)
	}
}

func TestStatusWatchesUntilItHasSettled(t *testing.T) {
	s := launch(t, rig.Workload{Buckets: 1, Replicas: 1})
	s.meanwhile(t.Context(), "--watch", func(*atomic.Bool, func()) { s.markRunning("ctl", 0) }).Expect(t, 0, "Problem: no owner for bucket 0", "UTC", "exactly one owner")
}

func TestAnInterruptedWaitIsNoSuccess(t *testing.T) {
	s := launch(t, rig.Workload{Buckets: 1, Replicas: 1})
	ctx, interrupt := context.WithCancel(t.Context())
	s.meanwhile(ctx, "", func(*atomic.Bool, func()) { interrupt() }).Expect(t, 2, "interrupted before")
	s.everyshard("status nope --wait 1h").Expect(t, 2, "not found")
	for _, value := range []string{"0", "-1s", "5"} {
		s.everyshard("status --wait="+value).Expect(t, 2, "--wait")
	}
}

func TestStatusWaitsForADeploymentsFirstLease(t *testing.T) {
	s, pods := launchDeployment(t, rig.Workload{Buckets: 1, Replicas: 1})
	s.everyshard("status --wait 100ms").Expect(t, 2, "no Lease leads to Deployment", "still watching")
	var looks atomic.Int32
	s.intercept(func(r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/deployments") && looks.Add(1) == 3 {
			s.elect(pods[0], runs, 1)
		}
	})
	s.everyshard("status --wait 3m --interval 20ms").Expect(t, 0, "exactly one owner")
}
