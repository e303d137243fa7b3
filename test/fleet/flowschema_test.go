package fleet_test

import (
	"net/http"
	"slices"
	"sync"
	"testing"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/proxy"
)

// classified is how the API server says that it classified a request.
type classified struct {
	method        string
	heartbeat     bool
	schema, level string
}

// classifier keeps that of every answer that passes the proxy.
type classifier struct {
	mu   sync.Mutex
	seen []classified
}

func (c *classifier) serve(w http.ResponseWriter, r *http.Request, server http.Handler) {
	server.ServeHTTP(w, r)
	schema, level := w.Header().Get(flowcontrolv1.ResponseHeaderMatchedFlowSchemaUID), w.Header().Get(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID)
	c.mu.Lock()
	defer c.mu.Unlock()
	if schema != "" { // Else the pod hung up first.
		c.seen = append(c.seen, classified{r.Method, proxy.IsHeartbeat(r), schema, level})
	}
}

func (c *classifier) all() []classified {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.seen)
}

func TestFlowSchemaClassifiesHeartbeatsAlone(t *testing.T) {
	f := fleet.Deploy(t, fleet.Spec{Buckets: 2, Replicas: 1, Source: fleet.Declared})
	f.Reach(fleet.Balanced(1))
	flowControl := f.Client.FlowcontrolV1()
	schemaUID := func(name string) string {
		schema, err := flowControl.FlowSchemas().Get(t.Context(), name, metav1.GetOptions{})
		f.Must(err)
		return string(schema.UID)
	}
	var answers classifier
	awaitHeartbeatIn := func(schema string) {
		f.Await("a heartbeat in the FlowSchema "+schema, func() bool {
			return slices.ContainsFunc(answers.all(), func(c classified) bool { return c.heartbeat && c.schema == schema })
		})
	}
	f.Proxy.Set(answers.serve, f.Pods(0)...)
	shared := schemaUID("service-accounts")
	awaitHeartbeatIn(shared)

	f.Apply("flowschema.yaml")
	ours := schemaUID(f.Workload.Name + "-leases")
	awaitHeartbeatIn(ours)
	level, err := flowControl.PriorityLevelConfigurations().Get(t.Context(), "leader-election", metav1.GetOptions{})
	f.Must(err)

	// A start without a Lease makes every kind of request.
	f.Kill(0)
	f.DeleteLease()
	var restart classifier
	f.Proxy.Set(restart.serve, f.Pods(0)...)
	f.Revive(0)
	f.Keep(fleet.Balanced(1))
	heartbeats, others := map[string]bool{}, 0
	for _, c := range restart.all() {
		if c.heartbeat {
			heartbeats[c.method] = true
		} else {
			others++
		}
		if c.heartbeat && (c.schema != ours || c.level != string(level.UID)) || !c.heartbeat && c.schema != shared {
			t.Errorf("a request was classified as %+v; our FlowSchema is %s, and its priority level %s", c, ours, level.UID)
		}
	}
	if !heartbeats[http.MethodGet] || !heartbeats[http.MethodPost] || !heartbeats[http.MethodPut] || others == 0 {
		t.Errorf("saw heartbeats of the kinds %v and %d other requests, want GET, POST, PUT and some others", heartbeats, others)
	}
}
