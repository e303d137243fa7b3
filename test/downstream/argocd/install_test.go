package argocd

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/everyshard/everyshard/test/conformance/controlplane"
	"github.com/everyshard/everyshard/test/conformance/kubelet"
	"github.com/everyshard/everyshard/test/internal/downstream"
	"github.com/everyshard/everyshard/test/internal/journal"
	"github.com/everyshard/everyshard/test/internal/proxy"
	"github.com/everyshard/everyshard/test/internal/rig"
	"github.com/everyshard/everyshard/test/internal/tether"
)

const (
	controller  = "argocd-application-controller"
	replicasVar = "ARGOCD_CONTROLLER_REPLICAS"
	// applyTime is how long a managed cluster takes to answer a write of an app's ConfigMap.
	applyTime = 1500 * time.Millisecond
)

var (
	plane      controlplane.Shared
	crds       sync.Once
	namespaces atomic.Int32
)

func TestMain(m *testing.M) {
	m.Run()
	if err := plane.Stop(); err != nil {
		log.Fatal(err)
	}
}

// setup describes an install. Cluster i is pinned to shard 0 unless it is unpinned, and has the apps whose index is i modulo the clusters.
type setup struct {
	replicas, clusters, apps int
	unpinned, dynamic        bool
	env                      map[string]string
	// hook gives each app a PreSync Job, and manual turns off auto-sync and self-heal.
	hook, manual bool
	// keyless leaves server.secretkey out of argocd-secret, as it is until argocd-server has run.
	keyless bool
	// image is the first, if it is not the trial's.
	image string
	// args are further flags of the controller. applyTime takes the place of the constant.
	args      []string
	applyTime time.Duration
	// aim, if set, gives each app its cluster, which the app then names by its name.
	aim func(app int) (cluster int)
	// slowLists, if set, keeps the managed clusters from answering a list while it is locked.
	slowLists *sync.RWMutex
}

// install is Argo CD in a namespace of its own. Its managed clusters are paths of the proxy, which all lead to the one API server.
type install struct {
	*downstream.Trial
	setup
	builds downstream.Builds
	group  *tether.Group
	// lag is that of the watches of Applications.
	lag *proxy.Lag
	seen
}

func each(t *testing.T, s setup, play func(*install)) {
	builds := downstream.Find(t, "ARGOCD")
	builds.Each(t, func(trial *downstream.Trial) { run(trial, builds, s, play) })
}

func run(trial *downstream.Trial, builds downstream.Builds, s setup, play func(*install)) {
	s.clusters, s.apps = max(1, s.clusters), max(1, s.apps, s.clusters)
	i := &install{Trial: trial, setup: s, builds: builds}
	var err error
	i.group, err = tether.New("everyshard-argocd-")
	i.Must(err)
	i.Cleanup(func() { i.Must(i.group.Close()) })
	i.start()
	i.observe()
	i.createApps()
	i.Launch()
	if s.dynamic {
		go i.probe()
	}
	play(i)
	i.judge()
}

func (i *install) start() {
	redis, repoServer := i.freePort(), i.freePort()
	i.serve(redis, exec.Command("redis-server", "--bind", "127.0.0.1", "--port", redis, "--save", ""))
	repo := exec.Command(i.builds.Paths[downstream.Patched], "--address=127.0.0.1", "--port="+repoServer, "--metrics-address=127.0.0.1", "--metrics-port=0",
		"--redis=127.0.0.1:"+redis, "--disable-tls")
	repo.Env = []string{
		"ARGOCD_BINARY_NAME=argocd-repo-server", "ARGOCD_GPG_ENABLED=false", "ARGOCD_ASK_PASS_SOCK=" + filepath.Join(i.group.Dir(), "askpass"),
		"HOME=" + i.group.Dir(), "TMPDIR=" + i.group.Dir(), "PATH=" + os.Getenv("PATH") + ":" + filepath.Join(i.builds.Checkout, "hack"),
	}
	help := exec.Command(repo.Path, "--help")
	help.Env = repo.Env
	if text, _ := help.Output(); strings.Contains(string(text), "--client-ca-path") {
		repo.Args = append(repo.Args, "--client-ca-path=")
	}
	i.serve(repoServer, repo)

	w := rig.Workload{
		Namespace: fmt.Sprint("argocd-", namespaces.Add(1)), Name: controller, Image: i.Image, Replicas: int32(i.replicas), LeaseMode: true, Deployment: i.dynamic,
		Env: map[string]string{"ARGOCD_BINARY_NAME": controller, "PATH": os.Getenv("PATH"), "HOME": i.group.Dir(), replicasVar: strconv.Itoa(i.replicas)},
		Edit: func(set *appsv1.StatefulSet) {
			set.Spec.Template.Spec.Containers[0].Args = []string{"--redis=127.0.0.1:" + redis, "--repo-server=127.0.0.1:" + repoServer, "--repo-server-plaintext", "--logformat=text"}
			set.Spec.Template.Spec.Containers[0].Args = append(set.Spec.Template.Spec.Containers[0].Args, i.args...)
			for name, value := range i.env {
				rig.WithVar(name, value)(set)
			}
			if i.dynamic {
				rig.WithVar("ARGOCD_ENABLE_DYNAMIC_CLUSTER_DISTRIBUTION", "true")(set)
			}
		},
	}
	if i.image != "" {
		w.Image = i.image
	}
	i.Start(plane.Get(i.T), w, kubelet.Options{Images: i.entryPoints(), ReadyLine: "informer synced"})
	i.lag = i.Proxy.Lag(proxy.IsWatchOf("applications"))

	crds.Do(func() {
		i.Apply(i.Read(i.builds.Checkout, "manifests/crds/application-crd.yaml", "manifests/crds/appproject-crd.yaml"))
	})
	i.Apply(i.Read(i.builds.Checkout, "manifests/cluster-rbac/application-controller/*-clusterrole.yaml"))
	i.Apply(i.Decode(strings.NewReader(strings.NewReplacer("NAMESPACE", w.Namespace, "CONTROLLER", controller).Replace(settings))))
	if !i.keyless {
		i.setInSecret("argocd-secret", "server.secretkey", "unused")
	}
	for cluster := range i.clusters {
		i.register(fmt.Sprint("cluster-", cluster), cluster)
		i.Proxy.Set(i.serveAsManagedCluster, fmt.Sprint("cluster-", cluster))
	}
}

func (i *install) serveAsManagedCluster(w http.ResponseWriter, r *http.Request, server http.Handler) {
	if isApply(r) {
		i.applies.Add(1)
		time.Sleep(cmp.Or(i.applyTime, applyTime))
	} else if i.slowLists != nil && r.URL.Query().Has("limit") {
		i.slowLists.RLock()
		defer i.slowLists.RUnlock()
	}
	server.ServeHTTP(w, r)
}

func isApply(r *http.Request) bool {
	return r.Method != http.MethodGet && strings.Contains(r.URL.Path, "/configmaps") && !r.URL.Query().Has("dryRun")
}

const settings = `
{apiVersion: v1, kind: Namespace, metadata: {name: NAMESPACE-apps}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: NAMESPACE}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: CONTROLLER}
subjects: [{kind: ServiceAccount, namespace: NAMESPACE, name: CONTROLLER}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm, namespace: NAMESPACE, labels: {app.kubernetes.io/part-of: argocd}}
data:
  cluster.inClusterEnabled: "false"
  resource.inclusions: '[{apiGroups: ["", batch], kinds: [ConfigMap, Job], clusters: ["*"]}]'
---
apiVersion: v1
kind: Secret
metadata: {name: argocd-secret, namespace: NAMESPACE, labels: {app.kubernetes.io/part-of: argocd}}
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: default, namespace: NAMESPACE}
spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}]}
`

// entryPoints give each process its pod's host name, from which Argo CD takes its shard, and a port for its probes.
func (i *install) entryPoints() map[string]string {
	const script = `#!/bin/sh
[ -n "$NAMED" ] || NAMED=1 exec unshare --map-root-user --uts "$0" "$@"
port=$((10000 + $$ %% 20000))
hostname "$HOSTNAME" && echo "probe port $port" && exec '%s' --metrics-port=$port "$@"
`
	paths := map[string]string{}
	for image, binary := range i.builds.Paths {
		paths[image] = filepath.Join(i.group.Dir(), image)
		i.Must(os.WriteFile(paths[image], fmt.Appendf(nil, script, strings.ReplaceAll(binary, "'", `'\''`)), 0o700))
	}
	return paths
}

// probe is the kubelet's readiness probe, which is what makes a pod renew its shard under dynamic distribution.
func (i *install) probe() {
	for ; i.Context().Err() == nil; time.Sleep(2 * time.Second) {
		i.get("/healthz")
	}
}

// get returns what the running pods answer at a path, end to end.
func (i *install) get(path string) string {
	var answers strings.Builder
	for _, line := range i.Journal.Lines(journal.Ever) {
		port, found := strings.CutPrefix(line.Message, "probe port ")
		if _, exited := line.Process.Exit(); !found || exited {
			continue
		}
		if response, err := http.Get("http://127.0.0.1:" + port + path); err == nil {
			_, _ = io.Copy(&answers, response.Body) // The pod may be exiting.
			response.Body.Close()
		}
	}
	return answers.String()
}

func (i *install) freePort() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	i.Must(err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func (i *install) serve(port string, cmd *exec.Cmd) {
	output, err := os.Create(filepath.Join(i.ArtifactDir(), filepath.Base(cmd.Path)+".log"))
	i.Must(err)
	defer output.Close()
	cmd.Dir, cmd.Stdout, cmd.Stderr = i.group.Dir(), output, output
	_, err = i.group.Start(cmd)
	i.Must(err)
	if !i.Within(time.Minute, func() bool {
		connection, err := net.Dial("tcp", "127.0.0.1:"+port)
		return err == nil && connection.Close() == nil
	}) {
		i.Fatalf("%s did not start: run with -artifacts to keep its log", cmd.Path)
	}
}

func (i *install) server(cluster int) string {
	config, err := i.Proxy.Route(fmt.Sprint("cluster-", cluster), i.Plane.Config())
	i.Must(err)
	return config.Host
}

// register makes a Secret for a cluster.
func (i *install) register(name string, cluster int) {
	routed, err := i.Proxy.Route("", i.Plane.Config())
	i.Must(err)
	ca, err := json.Marshal(routed.CAData)
	i.Must(err)
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"argocd.argoproj.io/secret-type": "cluster"}},
		StringData: map[string]string{
			"name": name, "server": i.server(cluster), "namespaces": i.destination(),
			"config": fmt.Sprintf(`{"bearerToken":%q,"tlsClientConfig":{"caData":%s}}`, routed.BearerToken, ca),
		},
	}
	if !i.unpinned {
		secret.StringData["shard"] = "0"
	}
	_, err = i.Plane.Client().CoreV1().Secrets(i.Workload.Namespace).Create(i.Context(), secret, metav1.CreateOptions{})
	i.Must(err)
}

// pin moves the first cluster.
func (i *install) pin(shard int) { i.setInSecret("cluster-0", "shard", strconv.Itoa(shard)) }

func (i *install) setInSecret(name, key, value string) {
	patch := fmt.Appendf(nil, `{"stringData":{%q:%q}}`, key, value)
	_, err := i.Plane.Client().CoreV1().Secrets(i.Workload.Namespace).Patch(i.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
	i.Must(err)
}

func (i *install) destination() string { return i.Workload.Namespace + "-apps" }
