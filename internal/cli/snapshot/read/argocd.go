package read

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/everyshard/everyshard/internal/cli/clustersecret"
	"github.com/everyshard/everyshard/internal/cli/snapshot"
	"github.com/everyshard/everyshard/internal/cli/workload"
)

// readArgoCD returns nil for a workload that an earlier result has among its parts.
func (l *look) readArgoCD(ctx context.Context, w *workload.Workload, container string) (a *snapshot.ArgoCD, err error) {
	template := w.FromTemplate(container, 0)
	env := l.sources.Env(template)
	a = snapshot.NewArgoCD(w, template, env)
	switch {
	case a.Layout == snapshot.DynamicStatefulSet:
		return a, nil
	case a.Layout == snapshot.PerShard && l.perShard[w.Namespace]:
		return nil, nil
	case a.Layout == snapshot.PerShard:
		l.perShard[w.Namespace] = true
	}
	if a.Template, err = snapshot.NewArgoPod(template, env); err != nil {
		return nil, err
	}
	if a.Leases, err = l.leases(a.Namespace); apierrors.IsForbidden(err) {
		a.LeasesErr = l.conn.Explain(err)
	} else if err != nil {
		return nil, err
	}
	if a.Layout == snapshot.PerShard {
		err = l.readParts(ctx, a)
	} else if err = l.addPods(a, w, container); err == nil && a.Layout == snapshot.Dynamic {
		err = l.readDynamic(ctx, a)
	}
	if err != nil || a.PartsErr != nil || a.Layout == snapshot.Stopped || a.Layout == snapshot.NoOrdinals {
		return a, err
	}
	return a, l.readClusters(ctx, a, env)
}

func (l *look) addPods(a *snapshot.ArgoCD, w *workload.Workload, container string) error {
	pods, err := l.pods(w)
	if err != nil {
		return err
	}
	more, err := snapshot.NewArgoPods(w.Instances(pods, container), l.sources)
	a.Pods = append(a.Pods, more...)
	return err
}

// readParts finds all of the namespace's workloads that run one shard each.
func (l *look) readParts(ctx context.Context, a *snapshot.ArgoCD) error {
	sets, err := l.listSets(ctx, a.Workload.Namespace)
	if apierrors.IsForbidden(err) {
		a.PartsErr = l.conn.Explain(err)
		return nil
	} else if err != nil {
		return err
	}
	for _, part := range slices.Concat(sets, l.deployments) {
		containers := part.ArgoContainers()
		if len(containers) == 0 || part.Namespace != a.Workload.Namespace || !snapshot.IsOneShardOfSeveral(part, l.sources.Env(part.FromTemplate(containers[0], 0))) {
			continue
		}
		a.Parts = append(a.Parts, part)
		if err := l.addPods(a, part, containers[0]); err != nil {
			return err
		}
	}
	return nil
}

func (l *look) readDynamic(ctx context.Context, a *snapshot.ArgoCD) error {
	const key = "shardControllerMapping"
	configMap, err := getConfigMap(ctx, l.client, a.Namespace, snapshot.ShardConfigMap)
	if err == nil && configMap != nil {
		err = json.Unmarshal([]byte(cmp.Or(configMap.Data[key], "[]")), &a.Taken)
	}
	if err != nil {
		return fmt.Errorf("reading %s of ConfigMap %s: %w", key, snapshot.ShardConfigMap, err)
	}
	for _, set := range l.sets {
		if set.Namespace == a.Workload.Namespace && set.Name == a.Workload.Name {
			a.Namesake = set
		}
	}
	for _, d := range l.deployments {
		if d.Namespace == a.Namespace && d.Name == a.FollowedName {
			a.Followed = d
		}
	}
	return nil
}

func (l *look) readClusters(ctx context.Context, a *snapshot.ArgoCD, template *workload.Env) (err error) {
	namespace := a.Namespace
	a.Secrets, err = listAll[*corev1.Secret](ctx, l.client.CoreV1().Secrets(namespace).List, metav1.ListOptions{LabelSelector: clustersecret.Selector})
	if a.SecretsErr = l.conn.Explain(err); a.SecretsErr != nil {
		return nil //nolint:nilerr // What is known already is worth reporting.
	}
	switch settings, err := getConfigMap(ctx, l.client, namespace, clustersecret.SettingsName); {
	case apierrors.IsForbidden(err):
		a.SettingsErr = l.conn.Explain(err)
		return nil
	case err != nil:
		return err
	case settings != nil:
		a.Settings = settings.Data
	}
	others := appNamespaces(template)
	a.AppNamespaces, a.UnreadNamespaces = others.Texts, others.Unread
	if a.Apps, a.AppsErr = l.applications(ctx, namespace, others); apierrors.IsForbidden(a.AppsErr) || apierrors.IsNotFound(a.AppsErr) {
		return nil
	}
	return a.AppsErr
}
