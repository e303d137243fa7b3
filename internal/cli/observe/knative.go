package observe

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/everyshard/everyshard/compat"
	"github.com/everyshard/everyshard/internal/cli/workload"
	"github.com/everyshard/everyshard/internal/injected/knative/bucket"
	"github.com/everyshard/everyshard/internal/injected/ordinal"
)

// knative is all that was read about a Knative controller.
type knative struct {
	target
	container string
	// template has the settings that a new pod would get.
	template  settings
	instances []knativeInstance
	// namespace holds the ConfigMap and the Lease, and is part of each bucket's name.
	namespace string
	// domain is empty if neither the pods nor the user named it.
	domain string

	configMapName string
	configMap     *corev1.ConfigMap // nil if there is none

	lease  *coordinationv1.Lease // nil if no patched pod has written one
	record *ordinal.Record       // nil if lease is
	// stalled means that the record lists live members and none is writing it.
	stalled bool
	// rivals are this container as other records describe it, where its pods are split between several.
	rivals []*knative
	// access is read only if no pod is a member.
	access access
}

type knativeInstance struct {
	instance
	settings
}

// settings are a container's variables, parsed as its process would.
type settings struct {
	stateful compat.Stateful
	// leaseMode is why the variables do not select ordinal mode, if they do not.
	leaseMode error
	options   compat.Options
	malformed []*compat.VariableError
}

func readSettings(env *workload.Env) (settings, error) {
	var s settings
	s.stateful, s.leaseMode = compat.ParseStateful(env.Lookup)
	s.options, s.malformed = compat.ParseOptions(env.Lookup)
	return s, env.Err()
}

// readKnative returns one entry per Knative container of the StatefulSet, and
// the records with live members that none was paired with.
func readKnative(ctx context.Context, client kubernetes.Interface, t target, domain string) (containers []*knative, spare []storedRecord, err error) {
	for _, c := range t.set.Spec.Template.Spec.Containers {
		if !isKnative(c) {
			continue
		}
		k := &knative{target: t, container: c.Name, domain: domain}
		if err := k.read(ctx, client); err != nil {
			return nil, nil, fmt.Errorf("reading the settings of container %s: %w", c.Name, err)
		}
		containers = append(containers, k)
	}
	var records []storedRecord
	listed := map[string]bool{}
	for _, k := range containers {
		if listed[k.namespace] {
			continue
		}
		listed[k.namespace] = true
		found, err := listRecords(ctx, client, k.namespace, t.set.Name)
		if err != nil {
			return nil, nil, err
		}
		records = append(records, found...)
	}
	return containers, pair(containers, records), nil
}

func (k *knative) read(ctx context.Context, client kubernetes.Interface) error {
	start, _ := workload.Ordinals(k.set)
	env := k.templateInstance(ctx, k.container, start).env
	k.namespace = cmp.Or(env.Get(systemNamespace), k.set.Namespace)
	k.configMapName = cmp.Or(env.Get("CONFIG_LEADERELECTION_NAME"), "config-leader-election")
	k.domain = cmp.Or(env.Get("CLUSTER_DOMAIN"), k.domain)
	var err error
	if k.template, err = readSettings(env); err != nil {
		return err
	}
	for _, s := range k.target.instances(ctx, k.container) {
		read, err := readSettings(s.env)
		if err != nil {
			return fmt.Errorf("pod %s: %w", s.name, err)
		}
		k.instances = append(k.instances, knativeInstance{s, read})
	}
	configMap, err := client.CoreV1().ConfigMaps(k.namespace).Get(ctx, k.configMapName, metav1.GetOptions{})
	if err == nil {
		k.configMap = configMap
	} else if !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// configuredBuckets returns the count that a starting pod would read.
func (k *knative) configuredBuckets() (int, error) {
	if k.configMap == nil {
		return 1, nil
	}
	text, set := k.configMap.Data["buckets"]
	if !set {
		return 1, nil
	}
	count, err := strconv.ParseUint(text, 10, 32)
	if err != nil || count < 1 || count > bucket.Max {
		return 0, fmt.Errorf("buckets is %.40q in ConfigMap %s, so no pod can start", text, k.configMapName)
	}
	return int(count), nil
}

// names returns the bucket names of a pod with the given settings.
func (k *knative) names(s settings, buckets int) ordinal.Names {
	domain := k.domain
	if domain == "" && k.record != nil {
		_, rest, _ := strings.Cut(k.record.Names.Suffix, "."+k.namespace+".svc.")
		domain, _, _ = strings.Cut(rest, ":")
	}
	prefix, suffix := s.stateful.NameParts(k.namespace, cmp.Or(domain, defaultDomain))
	return ordinal.Names{Prefix: prefix, Suffix: suffix, Buckets: buckets}
}

const defaultDomain = "cluster.local"
