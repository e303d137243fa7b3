package direct

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"

	"github.com/everyshard/everyshard/internal/injected/report"
)

// server has one StatefulSet. Its watches are silent and end after a second, so that a change of its settings is soon felt.
type server struct {
	appsclient.StatefulSetInterface
	replicas  atomic.Int32
	delay     atomic.Int64
	forbidden atomic.Bool
}

func (s *server) Watch(ctx context.Context, _ metav1.ListOptions) (watch.Interface, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(time.Duration(s.delay.Load())):
	}
	if s.forbidden.Load() {
		return nil, apierrors.NewForbidden(appsv1.Resource("statefulsets"), "ctl", errors.New("no Role"))
	}
	w := watch.NewFake()
	time.AfterFunc(time.Second, w.Stop)
	return w, nil
}

func (s *server) Get(context.Context, string, metav1.GetOptions) (*appsv1.StatefulSet, error) {
	return statefulSet(s.replicas.Load()), nil
}

func TestWhatTheServerDoesToAProcess(t *testing.T) {
	type step func(*server)
	var (
		nothing step = func(*server) {}
		forbid  step = func(s *server) { s.forbidden.Store(true) }
		allow   step = func(s *server) { s.forbidden.Store(false) }
		slow    step = func(s *server) { s.delay.Store(int64(2 * readTimeout)) }
		quick   step = func(s *server) { s.delay.Store(0) }
	)
	for name, test := range map[string]struct {
		before, after   step
		reads, restarts bool
	}{
		"nothing":                      {nothing, nothing, true, false},
		"a scale-up":                   {nothing, func(s *server) { s.replicas.Store(5) }, true, true},
		"no permission":                {forbid, nothing, false, false},
		"a late permission":            {forbid, allow, false, true},
		"the same, with a pod for all": {forbid, func(s *server) { s.replicas.Store(8); allow(s) }, false, false},
		"a permission taken away":      {nothing, forbid, true, true},
		"a restart of the server":      {nothing, func(s *server) { forbid(s); time.Sleep(30 * time.Second); allow(s) }, true, false},
		"a slow start":                 {slow, quick, false, true},
		"always too slow for a start":  {slow, nothing, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var restarted atomic.Bool
				s, log := &server{}, func(line string) { t.Log(line) }
				s.replicas.Store(4)
				f := &follower{
					choice: choice{Caller: Caller{"ns", "ctl", 1, 8}}, client: s, logger: report.Logger{Info: log, Warn: log},
					terminate: func(_, _ time.Duration) { restarted.Store(true) },
				}
				test.before(s)
				if err := f.begin(t.Context()); (err == nil) != test.reads || (f.division == Division{0, 4}) != test.reads {
					t.Errorf("it began with %v, and the error %v", f.division, err)
				}
				test.after(s)
				if time.Sleep(10 * time.Minute); restarted.Load() != test.restarts {
					t.Errorf("restarted is %t", restarted.Load())
				}
			})
		})
	}
}

func TestProcessThatOutstaysItsGracePeriodIsEnded(t *testing.T) {
	const child = "DIRECT_TEST_CHILD"
	if os.Getenv(child) != "" {
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, syscall.SIGTERM)
		go terminate(0, time.Second)
		fmt.Println(<-signals, Restarting())
		time.Sleep(time.Minute)
		return
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
	cmd.Env = append(cmd.Environ(), child+"=true")
	if out, err := cmd.Output(); cmd.ProcessState.ExitCode() != 1 || strings.TrimSpace(string(out)) != "terminated true" {
		t.Errorf("it printed %q, and ended with %v", out, err)
	}
}
