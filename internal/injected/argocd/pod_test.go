package argocd

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	restfake "k8s.io/client-go/rest/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/everyshard/everyshard/sharding"
)

const c1 = "https://c1.example.com"

func cluster(id string, pin int64) sharding.Cluster {
	return sharding.Cluster{ID: id, Server: c1, Shard: &pin}
}

// pod is a replica with the controller round it, and its log.
type pod struct {
	*Replica

	mu       sync.Mutex
	lines    []string
	unsynced bool
	clusters []sharding.Cluster
	listErr  error
	lists    int
	apps     []sharding.App
	count    int
	requeued [][]string
	// listed has the apps' versions on the API server, unless appsErr is set, and stored those in the informer.
	listed, stored map[string]string
	appsErr        error

	owner                  *Owner
	evictions, forgettings atomic.Int32
}

func (p *pod) with(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func (p *pod) logf(level, format string, args ...any) {
	p.with(func() { p.lines = append(p.lines, level+" "+fmt.Sprintf(format, args...)) })
}
func (p *pod) Infof(format string, args ...any)  { p.logf("info", format, args...) }
func (p *pod) Warnf(format string, args ...any)  { p.logf("warn", format, args...) }
func (p *pod) Errorf(format string, args ...any) { p.logf("error", format, args...) }

func (p *pod) logged(text string) (times int) {
	p.with(func() { times = strings.Count(strings.Join(p.lines, "\n"), text) })
	return times
}

func (p *pod) Synced() (synced bool) {
	p.with(func() { synced = !p.unsynced })
	return synced
}

func (p *pod) Clusters(context.Context) (clusters []sharding.Cluster, err error) {
	p.with(func() { p.lists++; clusters, err = p.clusters, p.listErr })
	return clusters, err
}

func (p *pod) Apps() (apps []sharding.App) {
	p.with(func() { apps = p.apps })
	return apps
}

func (p *pod) Deployment() (size Size, ok bool) {
	p.with(func() { size.Replicas = p.count })
	return size, size.Replicas > 0
}

// Target takes a key for the app's server.
func (p *pod) Target(key string) (Target, bool) {
	if key == "stray" {
		return Target{}, true
	}
	return Target{Cluster: &sharding.Cluster{Server: key}}, key != "deleted"
}

func (*pod) FillCache(string) {}

func (p *pod) ListApps() *rest.Request {
	client := &restfake.RESTClient{NegotiatedSerializer: scheme.Codecs, Client: restfake.CreateHTTPClient(func(*http.Request) (_ *http.Response, err error) {
		var list metav1.PartialObjectMetadataList
		p.with(func() {
			for key, version := range p.listed {
				namespace, name, _ := strings.Cut(key, "/")
				list.Items = append(list.Items, metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, ResourceVersion: version}})
			}
			err = p.appsErr
		})
		if err != nil {
			return nil, err
		}
		body, err := json.Marshal(list)
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(body))}, err
	})}
	return client.Get()
}

func (p *pod) Version(key string) (version string) {
	p.with(func() { version = p.stored[key] })
	return version
}

func (p *pod) Forget() { p.forgettings.Add(1) }
func (p *pod) Evict()  { p.evictions.Add(1) }

func (p *pod) Requeue(due func(Target) bool) {
	servers := maps.Clone(p.GetDistribution())
	maps.DeleteFunc(servers, func(server string, _ int) bool { return !due(Target{Cluster: &sharding.Cluster{Server: server}}) })
	p.with(func() { p.requeued = append(p.requeued, slices.Sorted(maps.Keys(servers))) })
}

// wantRequeues lets time pass, and compares the calls of Requeue since the last check.
func (p *pod) wantRequeues(t *testing.T, after time.Duration, want ...[]string) {
	t.Helper()
	time.Sleep(after)
	synctest.Wait()
	p.with(func() {
		if diff := cmp.Diff(want, p.requeued); diff != "" {
			t.Errorf("requeued (-want +got):\n%s", diff)
		}
		p.requeued = nil
	})
}

func (p *pod) manages(server string) bool {
	return p.IsManagedCluster(&sharding.Cluster{Server: server})
}

// run starts the pod without the fence, which the simulation and test/fleet cover. Its
// client is otherwise one that finds the objects.
func (p *pod) run(t *testing.T, objects ...runtime.Object) {
	client := fake.NewSimpleClientset(objects...)
	client.PrependReactor("*", "leases", func(action clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewForbidden(action.GetResource().GroupResource(), "", errors.New("cannot"))
	})
	p.owner = p.Own(Pod{Client: client, Namespace: "argocd", Hostname: "ctl-1", Getenv: func(string) string { return "" }}, p)
	var running sync.WaitGroup
	running.Go(func() { p.owner.Run(t.Context()) })
	t.Cleanup(running.Wait)
}

func start(t *testing.T, algorithm string, shard, replicas int, clusters ...sharding.Cluster) *pod {
	p := &pod{clusters: clusters}
	p.Replica = New(p, algorithm, shard, replicas)
	p.Init(clusters, nil)
	p.run(t)
	time.Sleep(time.Second)
	p.with(func() { p.requeued = nil })
	return p
}
