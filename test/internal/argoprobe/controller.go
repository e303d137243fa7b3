package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	appslisters "k8s.io/client-go/listers/apps/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/everyshard/everyshard/internal/injected/argocd"
	"github.com/everyshard/everyshard/sharding"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/probe"
)

// controller implements argocd.Controller. An app's key is its server, that with a space and a number, or that of its job.
type controller struct {
	pod                   argocd.Pod
	replica               *argocd.Replica
	dynamic               bool
	step                  time.Duration
	refreshes, operations argocd.Queue
	secrets, jobs         cache.SharedIndexInformer
	deployments           appslisters.DeploymentLister

	mu sync.Mutex
	// caches has the servers that it is pretending to watch.
	caches map[string]bool
}

const byServer = "server"

func clusterOf(object any) sharding.Cluster {
	secret := object.(*corev1.Secret)
	pin, _ := sharding.ParsePin(string(secret.Data["shard"])) // Argo CD too ignores one that is no number.
	// The name stands for the UID, which a test cannot choose.
	return sharding.Cluster{
		ID: secret.Name, Server: string(secret.Data["server"]), Shard: pin,
		Weight: secret.Annotations[sharding.WeightAnnotation], Split: secret.Annotations[sharding.SplitAnnotation],
	}
}

func (c *controller) startInformers(ctx context.Context) {
	factory := informers.NewSharedInformerFactoryWithOptions(c.pod.Client, 0, informers.WithNamespace(c.pod.Namespace))
	c.secrets = factory.Core().V1().Secrets().Informer()
	must := func(_ cache.ResourceEventHandlerRegistration, err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	must(nil, c.secrets.AddIndexers(cache.Indexers{byServer: func(object any) ([]string, error) { return []string{clusterOf(object).Server}, nil }}))
	must(c.secrets.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { c.replica.ClusterAdded(clusterOf(object)) },
		UpdateFunc: func(_, object any) { c.replica.ClusterUpdated(clusterOf(object)) },
		DeleteFunc: func(object any) {
			server := clusterOf(object).Server
			c.dropCaches(func(cached string) bool { return cached == server })
			c.replica.CacheDropped(server)
		},
	}))
	c.jobs = factory.Core().V1().ConfigMaps().Informer()
	must(c.jobs.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: c.queueJob, UpdateFunc: func(_, object any) { c.queueJob(object) }}))
	if c.dynamic {
		c.deployments = factory.Apps().V1().Deployments().Lister()
		takeShard := func(object any) {
			if shard, err := strconv.Atoi(object.(*corev1.ConfigMap).Data[c.pod.Hostname]); err == nil {
				c.replica.UpdateShard(shard)
			}
		}
		must(factory.Core().V1().ConfigMaps().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: takeShard, UpdateFunc: func(_, object any) { takeShard(object) },
		}))
	}
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
}

func (*controller) Synced() bool { return true }

func (c *controller) Apps() (apps []sharding.App) {
	for _, object := range c.secrets.GetStore().List() {
		count, _ := strconv.Atoi(string(object.(*corev1.Secret).Data[probe.AppsEntry]))
		for n := range count {
			apps = append(apps, appOf(fmt.Sprint(clusterOf(object).Server, " ", n)))
		}
	}
	return apps
}

// appOf returns the app with a key, which may have the slash that follows an empty namespace.
func appOf(key string) sharding.App {
	name := strings.TrimPrefix(key, "/")
	server, _, _ := strings.Cut(name, " ")
	return sharding.App{Name: name, Server: server}
}

func (c *controller) Clusters(context.Context) (clusters []sharding.Cluster, _ error) {
	if _, broken, _ := c.secrets.GetStore().GetByKey(c.pod.Namespace + "/" + probe.UnreadableSecret); broken {
		return nil, errors.New("a Secret cannot be read")
	}
	for _, object := range c.secrets.GetStore().List() {
		clusters = append(clusters, clusterOf(object))
	}
	return clusters, nil
}

func (c *controller) secretOf(server string) *corev1.Secret {
	if secrets, _ := c.secrets.GetIndexer().ByIndex(byServer, server); len(secrets) > 0 {
		return secrets[0].(*corev1.Secret)
	}
	return nil
}

func (c *controller) Target(key string) (argocd.Target, bool) {
	app := appOf(key)
	if job := c.job(key); job != nil {
		app.Server = job.Data[probe.ServerEntry]
	}
	return argocd.Target{App: app, Cluster: &sharding.Cluster{Server: app.Server}}, c.secretOf(app.Server) != nil
}

func (c *controller) Deployment() (argocd.Size, bool) {
	if !c.dynamic {
		return argocd.Size{}, false
	}
	deployment, err := c.deployments.Deployments(c.pod.Namespace).Get(probe.Component)
	if err != nil {
		return argocd.Size{}, false
	}
	return argocd.SizeOfDeployment(deployment)
}

func (c *controller) Requeue(due func(argocd.Target) bool) {
	apps := c.Apps()
	for _, object := range c.secrets.GetStore().List() {
		apps = append(apps, appOf(clusterOf(object).Server))
	}
	for _, app := range apps {
		if target, _ := c.Target(app.Name); due(target) {
			c.refreshes.Add(app.Name)
			c.operations.Add(app.Name)
		}
	}
	for _, object := range c.jobs.GetStore().List() {
		c.queueJob(object)
	}
}

func (c *controller) manages(key string) bool {
	target, _ := c.Target(key)
	return c.replica.IsManagedCluster(target.Cluster) && c.replica.IsManagedApp(func() argocd.Target { return target })
}

func (c *controller) keeps(server string) bool {
	return c.replica.KeepsCache(&sharding.Cluster{Server: server})
}

func (c *controller) Evict() { c.dropCaches(func(server string) bool { return !c.keeps(server) }) }

func (c *controller) FillCache(key string) {
	if secret := c.secretOf(appOf(key).Server); secret != nil {
		listTime, _ := time.ParseDuration(string(secret.Data[probe.ListTimeEntry]))
		time.Sleep(listTime)
		c.refresh(key)
	}
}

func (c *controller) dropCaches(unwanted func(server string) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for server := range c.caches {
		if unwanted(server) {
			delete(c.caches, server)
			report(probe.CacheDropped, server)
		}
	}
}

func report(kind journal.Kind, key string) {
	server := appOf(key).Server
	probe.Emit(journal.Event{Kind: kind, Work: journal.Work{Controller: probe.ControllerName(0), Key: sharding.CanonicalServer(server) + key[len(server):]}})
}

func (c *controller) refresh(key string) {
	server := appOf(key).Server
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.caches[server] && c.keeps(server) {
		c.caches[server] = true
		report(probe.CacheBuilt, server)
	}
}

func (c *controller) sync(key string) {
	if job := c.job(key); job != nil {
		_ = probe.DoJob(context.Background(), c.pod.Client, job) // Its next event queues it again.
		return
	}
	report(journal.Started, key)
	time.Sleep(c.step)
	for secret := c.secretOf(key); secret != nil && probe.Fault(secret.Data[probe.FaultEntry]) == probe.Hang; secret = c.secretOf(key) {
		report(probe.Hanging, key)
		time.Sleep(c.step)
	}
	if !c.manages(key) || !c.keeps(appOf(key).Server) {
		report(probe.SyncFailed, key)
	}
	report(journal.Ended, key)
	c.operations.Add(key)
}
