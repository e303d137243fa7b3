package main

import (
	"context"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// work reports a reconcile that takes the given time, unless it is cancelled.
func work(ctx context.Context, controller, key string, length time.Duration) {
	emit("started", controller, key)
	select {
	case <-time.After(length):
		emit("ended", controller, key)
	case <-ctx.Done():
		emit("cancelled", controller, key)
	}
}

// lead is work that only the leader does.
func (p *probe) lead(ctx context.Context) error {
	for ctx.Err() == nil {
		work(ctx, "leader", "leader", p.Duration)
	}
	return nil
}

func (p *probe) controllerOf(name, label string) *builder.Builder {
	return ctrl.NewControllerManagedBy(p).Named(name).For(&corev1.ConfigMap{}, builder.WithPredicates(predicate.NewPredicateFuncs(func(o client.Object) bool {
		_, has := o.GetLabels()[label]
		return has
	})))
}

func (p *probe) addKeyController(name string) error {
	return p.controllerOf(name, "probe-key").Complete(p.keyReconciler(name))
}

// keyReconciler keeps each of its keys in a reconcile almost all the time.
func (p *probe) keyReconciler(name string) reconcile.Func {
	return func(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
		var object corev1.ConfigMap
		if err := p.GetClient().Get(ctx, request.NamespacedName, &object); err != nil {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
		length := p.Duration
		if slow, err := time.ParseDuration(object.Data["fault"]); err == nil {
			emit("hanging", name, request.String())
			length = slow
		}
		// Requeues during a shutdown provoke controller-runtime's issue 3538, and a stock pod then never exits.
		if work(ctx, name, request.String(), length); ctx.Err() != nil {
			return ctrl.Result{}, nil //nolint:nilerr // A key comes back with its bucket.
		}
		return ctrl.Result{RequeueAfter: time.Nanosecond}, nil
	}
}

// addJobController does each job once, going by a cache, and reports each job that it finds deleted.
func (p *probe) addJobController(cached client.Reader) error {
	return p.controllerOf("jobs", "probe-job").Complete(reconcile.Func(func(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
		var job corev1.ConfigMap
		switch err := cached.Get(ctx, request.NamespacedName, &job); {
		case apierrors.IsNotFound(err):
			// Cleaning up after a job fails for as long as a ConfigMap of this name exists.
			if p.GetClient().Get(ctx, client.ObjectKey{Namespace: p.namespace, Name: "cleanup-fails"}, &job) == nil {
				return ctrl.Result{}, errors.New("the probe was told to fail its cleanups")
			}
			emit("cleaned-up", "jobs", request.Name)
			return ctrl.Result{}, nil
		case err != nil || job.Data["done"] != "":
			return ctrl.Result{}, err
		case strings.HasPrefix(job.Name, "idle-"):
			time.Sleep(p.IdleDuration)
			emit("idled", "jobs", job.Name)
			return ctrl.Result{}, nil
		}
		emit("did-job", "jobs", job.Name)
		job.ResourceVersion, job.Data["done"] = "", "true"
		// A shutdown must not come between the job and its record.
		return ctrl.Result{}, p.GetClient().Update(context.WithoutCancel(ctx), &job)
	}))
}
