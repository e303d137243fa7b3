// Operatorprobe is package probe as a controller-runtime operator: it takes the same settings, and reports the same
// events. It is a module of its own, so that the root module does not require controller-runtime.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// settings has those of probe.Settings that apply.
type settings struct {
	Controllers, Workers   int
	Duration, IdleDuration time.Duration
	Jobs                   bool
	Operator               struct {
		KeepsLease, PlainQueue bool
		Extras                 []string
	}
}

type probe struct {
	settings
	manager.Manager
	namespace string
}

func main() {
	names := map[string]string{slog.LevelKey: "severity", slog.MessageKey: "message"}
	ctrl.SetLogger(logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		return slog.Attr{Key: cmp.Or(names[a.Key], a.Key), Value: a.Value}
	}})))

	p := &probe{namespace: os.Getenv("SYSTEM_NAMESPACE")}
	must(json.Unmarshal([]byte(os.Getenv("PROBE_SETTINGS")), &p.settings))
	options := ctrl.Options{
		LeaderElection: true, LeaderElectionID: "probe", LeaderElectionNamespace: p.namespace, LeaderElectionReleaseOnCancel: !p.Operator.KeepsLease,
		LeaseDuration: timing("lease-duration"), RenewDeadline: timing("renew-deadline"), RetryPeriod: timing("retry-period"),
		Cache:      cache.Options{DefaultNamespaces: map[string]cache.Config{p.namespace: {}}},
		Controller: config.Controller{MaxConcurrentReconciles: cmp.Or(p.Workers, 64), UsePriorityQueue: new(!p.Operator.PlainQueue)},
		Metrics:    server.Options{BindAddress: "0"},
	}
	if port := os.Getenv("METRICS_PROMETHEUS_PORT"); port != "" {
		options.Metrics.BindAddress = "127.0.0.1:" + port
	}
	var err error
	p.Manager, err = ctrl.NewManager(ctrl.GetConfigOrDie(), options)
	must(err)

	for i := range p.Controllers {
		must(p.addKeyController(fmt.Sprint("controller", i)))
	}
	if p.Jobs {
		must(p.addJobController(p.GetClient()))
	}
	for _, extra := range p.Operator.Extras {
		must(p.addExtra(extra))
	}
	must(p.Add(manager.RunnableFunc(p.lead)))
	must(p.Add(unelected(func(context.Context) error {
		p.GetLogger().Info("Starting controllers...")
		return nil
	})))
	must(p.Start(ctrl.SetupSignalHandler()))
}

// timing returns nil for one that is left to controller-runtime.
func timing(name string) *time.Duration {
	text := os.Getenv("PROBE_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_")))
	if text == "" {
		return nil
	}
	length, err := time.ParseDuration(text)
	must(err)
	return &length
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// unelected is a runnable that every pod runs.
type unelected manager.RunnableFunc

func (u unelected) Start(ctx context.Context) error { return u(ctx) }
func (unelected) NeedLeaderElection() bool          { return false }

// emit prints a journal.Event.
func emit(kind, controller, key string) {
	line, err := json.Marshal(struct {
		Kind, Controller, Key string
		Time                  time.Time
	}{kind, controller, key, time.Now()})
	must(err)
	fmt.Printf("probe-event %s\n", line)
}
