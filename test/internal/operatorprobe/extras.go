package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// addExtra adds a part that is hard to shard. probe.OperatorSettings describes each.
func (p *probe) addExtra(name string) error {
	switch name {
	case "channel":
		return p.controllerOf(name, "no-such-label").WatchesRawSource(p.leadersChannel()).Complete(p.onceReconciler(name))
	case "late-channel":
		c, err := p.controllerOf(name, "no-such-label").Build(p.onceReconciler(name))
		if err != nil {
			return err
		}
		channel := p.leadersChannel()
		return p.atSignal(func() error { return c.Watch(channel) })
	case "late":
		return p.atSignal(func() error { return p.addKeyController(name) })
	case "typed":
		toName := handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []string { return []string{o.GetName()} })
		return builder.TypedControllerManagedBy[string](p).Named(name).Watches(&corev1.ConfigMap{}, toName).
			Complete(reconcile.TypedFunc[string](func(ctx context.Context, key string) (reconcile.Result, error) {
				work(ctx, name, key, p.Duration)
				return reconcile.Result{}, nil
			}))
	case "own-cache":
		own, err := cache.New(p.GetConfig(), cache.Options{
			DefaultNamespaces: map[string]cache.Config{p.namespace: {}}, ByObject: map[client.Object]cache.ByObject{&corev1.ConfigMap{}: {}},
		})
		if err == nil {
			err = p.Add(own)
		}
		if err != nil {
			return err
		}
		// The jobs that this cache has yet to see would pass for deleted.
		return p.addJobController(patientReader{own})
	}
	return fmt.Errorf("there is no extra %q", name)
}

// patientReader has a missing object tried again.
type patientReader struct{ client.Reader }

func (r patientReader) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	if r.Reader.Get(ctx, key, into, options...) != nil {
		return fmt.Errorf("the cache lacks %s", key)
	}
	return nil
}

func (p *probe) onceReconciler(name string) reconcile.Func {
	return func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		work(ctx, name, request.String(), time.Millisecond)
		return reconcile.Result{}, nil
	}
}

// leadersChannel returns a source to which the leader sends each key once.
func (p *probe) leadersChannel() source.Source {
	events := make(chan event.GenericEvent)
	must(p.Add(manager.RunnableFunc(func(ctx context.Context) error {
		var keys corev1.ConfigMapList
		if err := p.GetAPIReader().List(ctx, &keys, client.InNamespace(p.namespace), client.HasLabels{"probe-key"}); err != nil {
			return err
		}
		for i := range keys.Items {
			select {
			case events <- event.GenericEvent{Object: &keys.Items[i]}:
			case <-ctx.Done():
			}
		}
		return nil
	})))
	return source.Channel(events, &handler.EnqueueRequestForObject{})
}

// atSignal has every pod call a function when it gets SIGUSR1.
func (p *probe) atSignal(do func() error) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	return p.Add(unelected(func(ctx context.Context) error {
		select {
		case <-signals:
			return do()
		case <-ctx.Done():
			return nil
		}
	}))
}
