package observe

import (
	"context"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// appsLastFor is how long --watch goes by one list of the Applications, which can be tens of megabytes.
const appsLastFor = time.Minute

// application is what matters here of an Application.
type application struct {
	Metadata struct{ Namespace, Name string }
	Spec     struct {
		Destination struct{ Server, Name string }
	}
}

type appList struct {
	apps []application
	at   time.Time
}

// applications lists those that a controller looks at: in its own namespace, and in any that it is told to.
func (o *Observer) applications(ctx context.Context, a *argo) ([]application, error) {
	if kept := o.apps[a.Namespace]; time.Since(kept.at) < appsLastFor {
		return kept.apps, nil
	}
	others := strings.FieldsFunc(a.template.setting("application-namespaces", "ARGOCD_APPLICATION_NAMESPACES"), func(r rune) bool { return r == ',' || r == ' ' })
	var apps []application
	for next, first := "", true; first || next != ""; first = false {
		body, err := o.Connection.Client.Discovery().RESTClient().Get().AbsPath("/apis/argoproj.io/v1alpha1").
			NamespaceIfScoped(a.Namespace, len(others) == 0).Resource("applications").Param("limit", "500").Param("continue", next).DoRaw(ctx)
		if err != nil {
			return nil, err
		}
		var page struct {
			Metadata metav1.ListMeta
			Items    []application
		}
		if err := json.Unmarshal(body, &page); err != nil {
			return nil, err
		}
		apps, next = append(apps, page.Items...), page.Metadata.Continue
	}
	apps = slices.DeleteFunc(apps, func(app application) bool {
		namespace := app.Metadata.Namespace
		return namespace != a.Namespace && !slices.ContainsFunc(others, func(pattern string) bool { return matchesNamespace(pattern, namespace) })
	})
	if o.apps == nil {
		o.apps = map[string]appList{}
	}
	o.apps[a.Namespace] = appList{apps, time.Now()}
	return apps, nil
}

// matchesNamespace takes a glob, or a regular expression between slashes. One that is malformed matches nothing.
func matchesNamespace(pattern, namespace string) (matches bool) {
	if len(pattern) > 1 && strings.HasPrefix(pattern, "/") && strings.HasSuffix(pattern, "/") {
		matches, _ = regexp.MatchString(pattern[1:len(pattern)-1], namespace)
	} else {
		matches, _ = path.Match(pattern, namespace)
	}
	return matches
}
