package argocd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/everyshard/everyshard/internal/cli/clustersecret"
	"github.com/everyshard/everyshard/internal/cli/report"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/words"
	"github.com/everyshard/everyshard/sharding"
)

const inClusterName = "in-cluster"

// registration is a cluster as its Secret has it. The cluster that Argo CD runs in also has one with no Secret.
type registration struct {
	secret, name, server string
	// ignored is why Argo CD does not load the cluster, if it does not.
	ignored string
}

// destinations finds an app's cluster as Argo CD does.
type destinations struct {
	all      []registration
	loaded   map[string]bool
	withName map[string][]registration
}

func newDestinations(all []registration) *destinations {
	d := &destinations{all, map[string]bool{}, map[string][]registration{}}
	for _, r := range all {
		if r.ignored == "" {
			d.loaded[r.server], d.withName[r.name] = true, append(d.withName[r.name], r)
		}
	}
	return d
}

// resolve returns the server of an app's destination, or "" if that is no known cluster.
func (d *destinations) resolve(app sharding.App) string {
	server, named := strings.TrimRight(app.Server, "/"), d.withName[app.ClusterName]
	switch {
	case (app.Server == "") == (app.ClusterName == ""):
		return ""
	case app.Server != "":
	case len(named) == 1:
		server = named[0].server
	case len(named) == 0 && app.ClusterName == inClusterName:
		server = clustersecret.InClusterServer
	}
	if !d.loaded[server] {
		return ""
	}
	return server
}

// whyUnresolved explains an app that resolve finds no server for.
func (d *destinations) whyUnresolved(app sharding.App) (why, fix string) {
	named := d.withName[app.ClusterName]
	switch {
	case app.Server != "" && app.ClusterName != "":
		return "its destination has both a server and a name", "remove one of them"
	case app.Server == "" && app.ClusterName == "":
		return "its destination has neither a server nor a name", "give it one"
	case app.ClusterName != "" && len(named) > 1:
		secrets := words.Each(named, func(r registration) string { return r.secret })
		return fmt.Sprintf("%s all have the name %q", words.Listed("Secret", secrets), app.ClusterName), "rename or remove all but one, or aim the app at a server"
	}

	field, wanted, of := "name", app.ClusterName, func(r registration) string { return r.name }
	loosely := func(text string) string { return strings.ToLower(strings.TrimSpace(text)) }
	show := func(text string) string { return text }
	if app.Server != "" {
		field, wanted, of, show = "server", strings.TrimRight(app.Server, "/"), func(r registration) string { return r.server }, sharding.RedactServer
		loosely = func(text string) string { return sharding.CanonicalServer(strings.TrimSpace(text)) }
	}
	for _, r := range d.all {
		if of(r) == wanted && r.ignored != "" {
			return r.ignored, "correct that, or aim the app at another cluster"
		}
	}
	for _, r := range d.all {
		if r.secret != "" && of(r) != wanted && (loosely(of(r)) == loosely(wanted) || field == "name" && r.secret == wanted) {
			return fmt.Sprintf("it is aimed at the %s %q, and Secret %s has %q%s", field, show(wanted), r.secret, show(of(r)), whitespaceIn(of(r))),
				"make the two the same, since Argo CD compares them exactly"
		}
	}
	return fmt.Sprintf("no cluster has the %s %q", field, show(wanted)), "correct the destination, or register the cluster in a Secret with the label " + clustersecret.Selector
}

func whitespaceIn(text string) string {
	switch {
	case strings.HasSuffix(text, "\n"):
		return ", which ends in a newline"
	case text != strings.TrimSpace(text):
		return ", which has whitespace around it"
	}
	return ""
}

// lookUpCluster answers for a cluster's server, its name or its Secret's.
func (o *owners) lookUpCluster(cluster string) {
	server := o.destinations.resolve(sharding.App{ClusterName: cluster})
	for _, r := range o.destinations.all {
		if r.ignored == "" && sharding.CanonicalServer(r.server) == sharding.CanonicalServer(cluster) {
			server = r.server
			break
		} else if r.ignored == "" && r.secret == cluster {
			server = cmp.Or(server, r.server)
		}
	}
	if server == "" {
		o.Error = fmt.Sprintf("no one cluster has the name or the server %q: give its URL, or the name of its Secret", sharding.RedactServer(cluster))
		return
	}
	o.Cluster = o.sumUp(server)
}

// lookUpApp answers for an app, and reports whatever keeps Argo CD from reconciling it.
func (o *owners) lookUpApp(key string) {
	if !strings.Contains(key, "/") {
		key = o.read.Namespace + "/" + key
	}
	i := slices.IndexFunc(o.read.Apps, func(a snapshot.App) bool { return a.Key() == key })
	switch {
	case o.read.AppsErr != nil:
		o.Error = "the Applications could not be read, so " + key + " cannot be looked up"
		return
	case i < 0:
		o.Error = fmt.Sprintf("this controller has no Application %q: give NAME, or NAMESPACE/NAME for one in another namespace. It looks only in namespace %s", key, o.read.Namespace)
		if patterns := o.read.AppNamespaces; len(patterns) > 0 {
			o.Error += fmt.Sprintf(", and in those that match %q", patterns)
		}
		return
	}

	app := o.read.Apps[i]
	server := o.destinations.resolve(app.App)
	o.Cluster = &holdingOf(o.holdings(server), app.App).Cluster
	never := func(code report.Code, why, fix string) {
		o.Problem(code, "app "+key+" is not reconciled: "+why, fix)
	}
	const annotation = "the annotation " + clustersecret.SkipAnnotation
	if app.Skipped {
		never(report.AppSkipped, "it has "+annotation,
			"remove that, unless something else is meant to manage the app (kubectl annotate applications.argoproj.io/"+app.Name+" -n "+app.Namespace+" "+clustersecret.SkipAnnotation+"-)")
	}
	if server == "" {
		why, fix := o.destinations.whyUnresolved(app.App)
		never(report.BadDestination, why, fix)
	} else if o.Cluster.Skipped {
		never(report.AppSkipped, "the Secret of its cluster has "+annotation+", which Argo CD obeys from 3.4 on", "remove that, unless the cluster is meant to be left alone")
	}
	if o.Cluster.App = key; app.Skipped {
		*o.Cluster = report.Cluster{App: key, Server: o.Cluster.Server, Shard: o.Cluster.Shard, Owners: []string{}, Source: o.Cluster.Source, Skipped: true}
	}
}

// noteApps points out the apps that no pod can sync, and the namespaces that may have been missed.
func (o *owners) noteApps(strays []string) {
	if len(strays) > 0 && o.Cluster == nil {
		o.Notef("no known cluster is the destination of %s. For the cause, add --argocd-app %s", words.ListedSome("app", strays), strays[0])
	}
	if unread := o.read.UnreadNamespaces; len(unread) > 0 {
		o.Notef("the apps of namespaces that match %q are left out. Such a pattern is malformed, so that Argo CD matches nothing by it, or else has a backreference, an atomic group or a condition", unread)
	}
}
