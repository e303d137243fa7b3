// Command argoprobe stands in for Argo CD's application controller round the injected code.
// It has the same two queues, and reports what comes out of them, for the tests to judge.
//
// Each spelling of a server in the namespace's cluster Secrets has one app, whose sync never ends.
// Like Argo CD, the probe queues a sync's next step without asking who owns the app, so two
// owners show as overlapping steps. It refreshes an app only when it is told to.
//
// A Secret may ask for more such apps, which unlike the first are listed, and so have weight.
//
// Each ConfigMap that is one of the probe's jobs is another app, whose sync is done once, going by an informer.
package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/workqueue"

	"github.com/everyshard/everyshard/internal/injected/argocd"
	"github.com/everyshard/everyshard/test/internal/probe"
	"github.com/everyshard/everyshard/test/internal/rig"
)

const workers = 32

func main() {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := argocd.Stoppable(context.Background())
	defer stop()
	pod := argocd.Pod{Client: kubernetes.NewForConfigOrDie(config), Namespace: os.Getenv("SYSTEM_NAMESPACE"), Hostname: os.Getenv("HOSTNAME"), Getenv: os.Getenv}
	c := &controller{pod: pod, step: probe.ReadSettings().Duration, caches: map[string]bool{}}
	algorithm := os.Getenv("ARGOCD_CONTROLLER_SHARDING_ALGORITHM")
	if c.dynamic = os.Getenv(probe.DynamicVariable) != ""; c.dynamic {
		c.replica = argocd.New(logger{}, algorithm, -1, 1)
	} else {
		c.replica = argocd.FromEnvironment(logger{}, algorithm, os.Getenv, argocd.NameOf(pod.Client, os.Getenv, pod.Hostname))
	}

	owner := c.replica.Own(pod, c)
	newQueue := func() argocd.Queue {
		return workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	}
	c.refreshes, c.operations = owner.Gate("a refresh", newQueue()), owner.Gate("a sync step", newQueue())
	c.startInformers(ctx)
	go owner.Run(ctx)
	for range workers {
		go work(c.refreshes, c.refresh)
		go work(c.operations, c.sync)
	}
	if port := os.Getenv("METRICS_PROMETHEUS_PORT"); port != "" {
		registry := prometheus.NewRegistry()
		registry.MustRegister(owner.Collectors()...)
		server := http.Server{Addr: net.JoinHostPort("127.0.0.1", port), Handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), ReadHeaderTimeout: time.Minute}
		go func() { log.Print(server.ListenAndServe()) }()
	}
	logger{}.Infof(rig.ReadyLine)
	<-ctx.Done()
}

func work(queue argocd.Queue, process func(key string)) {
	for key, shutdown := queue.Get(); !shutdown; key, shutdown = queue.Get() {
		process(key)
		queue.Done(key)
	}
}

// logger writes lines as the journal reads them.
type logger struct{}

func (logger) logf(severity, format string, args ...any) {
	fmt.Printf("{\"severity\":%q,\"message\":%q}\n", severity, fmt.Sprintf(format, args...))
}
func (l logger) Infof(format string, args ...any)  { l.logf("INFO", format, args...) }
func (l logger) Warnf(format string, args ...any)  { l.logf("WARNING", format, args...) }
func (l logger) Errorf(format string, args ...any) { l.logf("ERROR", format, args...) }
