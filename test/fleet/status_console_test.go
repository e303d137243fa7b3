package fleet_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/everyshard/everyshard/internal/cli/clitest"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/test/internal/fleet"
	"github.com/everyshard/everyshard/test/internal/proxy"
)

// console is a fleet as its operator sees it. The stand-in kubelet cannot give a process a host name, so every Knative pod
// writes this machine's into its Leases. The console's commands go through a proxy that puts the writer's pod there instead.
type console struct {
	*fleet.Fleet
	kubeconfig string
}

func deployWithConsole(t *testing.T, s fleet.Spec) *console {
	t.Parallel()
	f := fleet.Prepare(t, s)
	host, err := os.Hostname()
	f.Must(err)
	process := regexp.MustCompile(regexp.QuoteMeta(host) + `_(everyshard1-\w+|[0-9a-f-]{36})`)
	var pods sync.Map
	f.Proxy.SetForNewPods(proxy.When(proxy.IsLeaseWrite, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		body, _ := io.ReadAll(r.Body) // The server refuses a body that is cut short.
		for _, identity := range process.FindAll(body, -1) {
			// A process writes its own identity before any other does.
			pods.LoadOrStore(string(identity), r.PathValue("pod"))
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		server.ServeHTTP(w, r)
	}))

	target, err := url.Parse(f.Plane.Config().Host)
	f.Must(err)
	transport, err := rest.TransportFor(f.Plane.Config())
	f.Must(err)
	server := httptest.NewServer(&httputil.ReverseProxy{
		Transport: transport,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Set("Accept", "application/json")
			r.Out.Header.Del("Accept-Encoding")
		},
		ModifyResponse: func(response *http.Response) error {
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			response.Header.Del("Content-Length")
			response.Body = io.NopCloser(strings.NewReader(process.ReplaceAllStringFunc(string(body), func(identity string) string {
				if pod, known := pods.Load(identity); known {
					return pod.(string) + strings.TrimPrefix(identity, host)
				}
				return identity
			})))
			return err
		},
	})
	t.Cleanup(server.Close)
	return &console{f.Launch(), clitest.Kubeconfig(t, server.URL)}
}

func (c *console) everyshard(line string) clitest.Outcome {
	return clitest.Run(c.Context(), line, "--kubeconfig", c.kubeconfig, "-n", c.Workload.Namespace)
}

// awaitStatus waits for a report of the fleet that is as wanted, and logs the tables.
func (c *console) awaitStatus(what string, wanted func(*report.Fleet) bool) *report.Fleet {
	c.Helper()
	var found report.Report
	var last clitest.Outcome
	if !c.Poll(2*time.Minute, func() bool {
		found, last = report.Report{}, c.everyshard("status probe -o json")
		return json.Unmarshal([]byte(last.Stdout), &found) == nil && wanted(found.Fleets[0])
	}) {
		c.Fatalf("want %s, got %s", what, last)
	}
	c.Log(c.everyshard("status probe"))
	return found.Fleets[0]
}

func (c *console) awaitProblem(code string) report.Problem {
	c.Helper()
	isWanted := func(p report.Problem) bool { return string(p.Code) == code }
	problems := c.awaitStatus("the problem "+code, func(f *report.Fleet) bool { return slices.ContainsFunc(f.Problems, isWanted) }).Problems
	return problems[slices.IndexFunc(problems, isWanted)]
}

// settle waits as a pipeline would.
func (c *console) settle() {
	c.Helper()
	c.everyshard("status probe --wait 2m --interval 200ms").Expect(c.TB, 0)
}

var printedKubectl = regexp.MustCompile(`\(kubectl ([^)]*)\)`)

// follow runs each kubectl command of a fix that changes something, and returns how many there were.
// It leaves out what the fix allows only for a pod whose log has stopped.
func (c *console) follow(fix string) (changes int) {
	c.Helper()
	fix, _, _ = strings.Cut(fix, "Only if its log has stopped")
	for _, printed := range printedKubectl.FindAllStringSubmatch(fix, -1) {
		if args := strings.Fields(printed[1]); args[0] != "logs" && args[0] != "describe" {
			changes++
			cmd := exec.CommandContext(c.Context(), c.Plane.Kubectl(), append(args, "--kubeconfig", c.Plane.Kubeconfig(), "--cache-dir", c.TempDir())...)
			if output, err := cmd.CombinedOutput(); err != nil {
				c.Fatalf("%s: %v\n%s", printed[0], err, output)
			}
		}
	}
	return changes
}
