package main

import (
	"context"
	"errors"
	"log"
	"strconv"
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

// controller implements argocd.Controller. An app's key is its server, or that of its job.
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
	return sharding.Cluster{ID: secret.Name, Server: string(secret.Data["server"]), Shard: pin}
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

func (*controller) Synced() bool         { return true }
func (*controller) Apps() []sharding.App { return nil }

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

func (c *controller) Destination(server string) (*sharding.Cluster, bool) {
	if job := c.job(server); job != nil {
		server = job.Data[probe.ServerEntry]
	}
	return &sharding.Cluster{Server: server}, c.secretOf(server) != nil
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

func (c *controller) Requeue(_ context.Context, servers map[string]bool) {
	for server := range servers {
		c.refreshes.Add(server)
		c.operations.Add(server)
	}
	for _, object := range c.jobs.GetStore().List() {
		c.queueJob(object)
	}
}

func (c *controller) manages(server string) bool {
	return c.replica.IsManagedCluster(&sharding.Cluster{Server: server})
}

func (c *controller) Evict() { c.dropCaches(func(server string) bool { return !c.manages(server) }) }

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

func report(kind journal.Kind, server string) {
	probe.Emit(journal.Event{Kind: kind, Work: journal.Work{Controller: probe.ControllerName(0), Key: sharding.CanonicalServer(server)}})
}

func (c *controller) refresh(server string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.caches[server] && c.manages(server) {
		c.caches[server] = true
		report(probe.CacheBuilt, server)
	}
}

func (c *controller) sync(server string) {
	if job := c.job(server); job != nil {
		_ = probe.DoJob(context.Background(), c.pod.Client, job) // Its next event queues it again.
		return
	}
	report(journal.Started, server)
	time.Sleep(c.step)
	for secret := c.secretOf(server); secret != nil && probe.Fault(secret.Data[probe.FaultEntry]) == probe.Hang; secret = c.secretOf(server) {
		report(probe.Hanging, server)
		time.Sleep(c.step)
	}
	if !c.manages(server) {
		report(probe.SyncFailed, server)
	}
	report(journal.Ended, server)
	c.operations.Add(server)
}
