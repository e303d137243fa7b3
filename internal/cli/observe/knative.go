package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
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
// more where a container has several records.
func readKnative(ctx context.Context, client kubernetes.Interface, t target, domain string) ([]*knative, error) {
	var containers []*knative
	for _, c := range t.set.Spec.Template.Spec.Containers {
		if !isKnative(c) {
			continue
		}
		k := &knative{target: t, container: c.Name, domain: domain}
		if err := k.read(ctx, client); err != nil {
			return nil, fmt.Errorf("reading the settings of container %s: %w", c.Name, err)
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
			return nil, err
		}
		records = append(records, found...)
	}
	return pair(containers, records), nil
}

func (k *knative) read(ctx context.Context, client kubernetes.Interface) error {
	start, _ := workload.Ordinals(k.set)
	env := k.templateInstance(ctx, k.container, start).env
	k.namespace = cmp.Or(env.Get("SYSTEM_NAMESPACE"), k.set.Namespace)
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

type storedRecord struct {
	lease  *coordinationv1.Lease
	record *ordinal.Record
}

func listRecords(ctx context.Context, client kubernetes.Interface, namespace, statefulSet string) ([]storedRecord, error) {
	leases, err := client.CoordinationV1().Leases(namespace).List(ctx, metav1.ListOptions{LabelSelector: ordinal.ManagedByLabel + "=" + ordinal.ManagedBy})
	if err != nil {
		return nil, err
	}
	var records []storedRecord
	for i := range leases.Items {
		lease := &leases.Items[i]
		if lease.Annotations[ordinal.StatefulSetAnnotation] != statefulSet {
			continue
		}
		record, err := decodeRecord(lease)
		if err != nil {
			return nil, err
		}
		records = append(records, storedRecord{lease, record})
	}
	// A record that a renamed component left behind must not hide the one in use.
	slices.SortStableFunc(records, func(a, b storedRecord) int { return liveMembers(b.record) - liveMembers(a.record) })
	return records, nil
}

func decodeRecord(lease *coordinationv1.Lease) (*ordinal.Record, error) {
	record, err := ordinal.Decode(lease.Annotations[ordinal.RecordAnnotation])
	if errors.Is(err, ordinal.ErrUnknownVersion) {
		return nil, fmt.Errorf("reading Lease %s: %w: use the release of everyshard that patched the pods", lease.Name, err)
	} else if err != nil {
		return nil, fmt.Errorf("reading Lease %s: %w: patched pods replace it; if there are none, delete the Lease", lease.Name, err)
	}
	return record, nil
}

func liveMembers(record *ordinal.Record) int {
	live := 0
	for i := range record.Members {
		if record.Members[i].Live() {
			live++
		}
	}
	return live
}

// pair gives each container its record. A record names its component, which a
// pod template does not, so among containers of one group the best evidence wins.
func pair(containers []*knative, records []storedRecord) []*knative {
	fits := func(k *knative, r storedRecord) bool {
		return r.lease.Namespace == k.namespace && r.lease.Annotations[ordinal.GroupAnnotation] == k.template.options.Group
	}
	for _, evidence := range []func(*knative, storedRecord) bool{
		func(k *knative, r storedRecord) bool {
			return liveMembers(r.record) > 0 && r.lease.Annotations[ordinal.ComponentAnnotation] == k.container
		},
		func(k *knative, r storedRecord) bool {
			buckets, _ := k.configuredBuckets()
			return liveMembers(r.record) > 0 && r.record.Names == k.names(k.template, buckets)
		},
		func(*knative, storedRecord) bool { return true },
	} {
		for _, k := range containers {
			i := slices.IndexFunc(records, func(r storedRecord) bool { return k.lease == nil && fits(k, r) && evidence(k, r) })
			if i >= 0 {
				k.lease, k.record = records[i].lease, records[i].record
				records = slices.Delete(records, i, i+1)
			}
		}
	}
	for _, r := range records {
		if i := slices.IndexFunc(containers, func(k *knative) bool { return fits(k, r) }); i >= 0 && liveMembers(r.record) > 0 {
			another := *containers[i]
			another.lease, another.record = r.lease, r.record
			containers = append(containers, &another)
		}
	}
	return containers
}
