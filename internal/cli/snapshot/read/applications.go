package read

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/internal/cli/clustersecret"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/snapshot/namespaces"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/sharding"
)

// appsLastFor is how long --watch goes by one list of the Applications, which can be tens of megabytes.
const appsLastFor = time.Minute

type appList struct {
	apps []snapshot.App
	at   time.Time
}

// appNamespaces returns the patterns for the further namespaces that a controller looks at.
// Each use of the flag adds a line of CSV. The variable is split at every comma, and its parts are trimmed.
func appNamespaces(template *workload.Env) namespaces.Patterns {
	var texts []string
	flag := template.PosixFlag("application-namespaces")
	for _, line := range flag.Values() {
		fields, _ := csv.NewReader(strings.NewReader(line)).Read() // The controller does not start with a malformed line.
		texts = append(texts, fields...)
	}
	if len(flag) == 0 {
		if list := template.Get("ARGOCD_APPLICATION_NAMESPACES"); list != "" {
			texts = words.Each(strings.Split(list, ","), strings.TrimSpace)
		}
	}
	return namespaces.Parse(texts)
}

// applications lists those that a controller looks at: in its own namespace, and in any that it is told to.
func (r *Reader) applications(ctx context.Context, namespace string, others namespaces.Patterns) ([]snapshot.App, error) {
	id := fmt.Sprintf("%s %q", namespace, others.Texts)
	if kept := r.apps[id]; time.Since(kept.at) < appsLastFor {
		return kept.apps, nil
	}
	isEnabled := once(func(name string) (bool, error) { return name == namespace || others.Match(name), nil })
	var apps []snapshot.App
	for next, first := "", true; first || next != ""; first = false {
		body, err := r.client.Discovery().RESTClient().Get().AbsPath("/apis/argoproj.io/v1alpha1").
			NamespaceIfScoped(namespace, len(others.Texts) == 0).Resource("applications").Param("limit", "500").Param("continue", next).DoRaw(ctx)
		if err != nil {
			return nil, err
		}
		var page struct {
			Metadata metav1.ListMeta
			Items    []struct {
				Metadata struct {
					Namespace, Name string
					Annotations     map[string]string
				}
				Spec struct {
					Destination    struct{ Server, Name string }
					SourceHydrator clustersecret.Hydrator[string]
				}
			}
		}
		if err := json.Unmarshal(body, &page); err != nil {
			return nil, err
		}
		for _, item := range page.Items {
			meta, to := item.Metadata, item.Spec.Destination
			if enabled, _ := isEnabled(meta.Namespace); enabled {
				app := snapshot.App{App: sharding.App{Namespace: meta.Namespace, Name: meta.Name, Server: to.Server, ClusterName: to.Name, HydratesTo: item.Spec.SourceHydrator.Target()}}
				app.Skipped, _ = strconv.ParseBool(meta.Annotations[clustersecret.SkipAnnotation]) // A value that does not parse is false.
				apps = append(apps, app)
			}
		}
		next = page.Metadata.Continue
	}
	r.apps[id] = appList{apps, time.Now()}
	return apps, nil
}
