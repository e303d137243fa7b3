package workload

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/ptr"

	"github.com/everyshard/everyshard/internal/envref"
)

// Sources reads the ConfigMaps and Secrets that variables come from, each at most once.
type Sources struct {
	client typedcorev1.CoreV1Interface
	read   map[sourceKey]source
}

type sourceKey struct{ kind, namespace, name string }

type source struct {
	data    map[string]string
	managed []metav1.ManagedFieldsEntry
	err     error
}

// NewSources returns Sources that have read nothing yet.
func NewSources(client typedcorev1.CoreV1Interface) *Sources {
	return &Sources{client: client, read: map[sourceKey]source{}}
}

func (s *Sources) get(ctx context.Context, key sourceKey, optional *bool) source {
	found, ok := s.read[key]
	if !ok {
		found = s.fetch(ctx, key)
		s.read[key] = found
	}
	if apierrors.IsNotFound(found.err) && ptr.Deref(optional, false) {
		return source{}
	}
	return found
}

func (s *Sources) fetch(ctx context.Context, key sourceKey) source {
	if key.kind == "ConfigMap" {
		configMap, err := s.client.ConfigMaps(key.namespace).Get(ctx, key.name, metav1.GetOptions{})
		if err != nil {
			return source{err: err}
		}
		return source{data: configMap.Data, managed: configMap.ManagedFields}
	}
	secret, err := s.client.Secrets(key.namespace).Get(ctx, key.name, metav1.GetOptions{})
	if err != nil {
		return source{err: err}
	}
	data := make(map[string]string, len(secret.Data))
	for name, value := range secret.Data {
		data[name] = string(value)
	}
	return source{data: data, managed: secret.ManagedFields}
}

// Env is the environment that a container would get if it started now. It reads
// only the sources that could decide a variable that is looked up.
type Env struct {
	ctx       context.Context // for lookups, which must fit the signature of os.LookupEnv
	sources   *Sources
	pod       *corev1.Pod
	container *corev1.Container
	entries   map[int]value // by position in container.Env; keeps chains of references linear
	edits     []Edit
	err       error
}

type value struct {
	text string
	set  bool
}

// Env returns the environment of one of pod's containers.
func (s *Sources) Env(ctx context.Context, pod *corev1.Pod, container *corev1.Container) *Env {
	return &Env{ctx: ctx, sources: s, pod: pod, container: container, entries: map[int]value{}}
}

// FromTemplate returns the pod that set would create for ordinal.
func FromTemplate(set *appsv1.StatefulSet, ordinal int) *corev1.Pod {
	template := set.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = set.Namespace, PodName(set, ordinal)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.StatefulSetPodNameLabel, pod.Name)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.PodIndexLabel, strconv.Itoa(ordinal))
	return pod
}

// Lookup is like os.LookupEnv. Its answers mean nothing unless Err is nil afterwards.
func (e *Env) Lookup(name string) (string, bool) {
	found := e.before(len(e.container.Env), name)
	return found.text, found.set
}

// Get is like os.Getenv.
func (e *Env) Get(name string) string {
	text, _ := e.Lookup(name)
	return text
}

// Edits returns one entry for each key of a ConfigMap or Secret that the lookups so far have used.
func (e *Env) Edits() []Edit { return e.edits }

// Err returns why some variable could not be looked up.
func (e *Env) Err() error { return e.err }

// before returns the value of name as the first n entries of env leave it. Later
// entries win over earlier ones, and env wins over envFrom.
func (e *Env) before(n int, name string) value {
	for i, entry := range slices.Backward(e.container.Env[:n]) {
		if entry.Name != name {
			continue
		}
		if _, done := e.entries[i]; !done {
			e.entries[i] = e.evaluate(i)
		}
		if found := e.entries[i]; found.set {
			return found
		}
	}
	for _, from := range slices.Backward(e.container.EnvFrom) {
		var found value
		switch key, ok := strings.CutPrefix(name, from.Prefix); {
		case !ok:
		case from.ConfigMapRef != nil:
			found = e.fromSource(name, "ConfigMap", from.ConfigMapRef.Name, key, from.ConfigMapRef.Optional)
		case from.SecretRef != nil:
			found = e.fromSource(name, "Secret", from.SecretRef.Name, key, from.SecretRef.Optional)
		}
		if found.set {
			return found
		}
	}
	return value{}
}

func (e *Env) evaluate(i int) value {
	entry := e.container.Env[i]
	switch from := entry.ValueFrom; {
	case from == nil:
		return value{e.expand(i, entry.Value), true}
	case from.ConfigMapKeyRef != nil:
		return e.fromKey(entry.Name, "ConfigMap", from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Key, from.ConfigMapKeyRef.Optional)
	case from.SecretKeyRef != nil:
		return e.fromKey(entry.Name, "Secret", from.SecretKeyRef.Name, from.SecretKeyRef.Key, from.SecretKeyRef.Optional)
	case from.FieldRef != nil:
		if text, ok := field(e.pod, from.FieldRef.FieldPath); ok {
			return value{text, true}
		}
	}
	e.fail(entry.Name, fmt.Errorf("its value is known only inside container %s", e.container.Name))
	return value{}
}

func (e *Env) fromKey(variable, kind, name, key string, optional *bool) value {
	found := e.fromSource(variable, kind, name, key, optional)
	if !found.set && !ptr.Deref(optional, false) {
		e.fail(variable, fmt.Errorf("%s %s has no key %q", kind, name, key))
	}
	return found
}

func (e *Env) fromSource(variable, kind, name, key string, optional *bool) value {
	found := e.sources.get(e.ctx, sourceKey{kind, e.pod.Namespace, name}, optional)
	if found.err != nil {
		e.fail(variable, found.err)
	}
	text, set := found.data[key]
	if edit := (Edit{kind + " " + name, key, LastEdit(found.managed, key)}); set && !slices.Contains(e.edits, edit) {
		e.edits = append(e.edits, edit)
	}
	return value{text, set}
}

func (e *Env) fail(variable string, err error) {
	if e.err == nil {
		e.err = fmt.Errorf("looking up %s: %w", variable, err)
	}
}

// longestValue is Linux's limit for one variable. References can double a value at each step.
const longestValue = 128 << 10

// Expand replaces references such as $(NAME), as the kubelet does in a container's arguments.
func (e *Env) Expand(text string) string { return e.expand(len(e.container.Env), text) }

func (e *Env) expand(n int, text string) string {
	size := len(text)
	return envref.Expand(text, func(name string) (string, bool) {
		found := e.before(n, name)
		if size += len(found.text); size > longestValue {
			e.fail(name, fmt.Errorf("a value that refers to it is longer than %d bytes", longestValue))
			return "", true
		}
		return found.text, found.set
	})
}

func field(pod *corev1.Pod, path string) (string, bool) {
	if object, key, ok := strings.Cut(strings.TrimSuffix(path, "']"), "['"); ok {
		if object == "metadata.labels" {
			return pod.Labels[key], true
		}
		return pod.Annotations[key], true
	}
	text, ok := map[string]string{
		"metadata.name":           pod.Name,
		"metadata.namespace":      pod.Namespace,
		"metadata.uid":            string(pod.UID),
		"spec.nodeName":           pod.Spec.NodeName,
		"spec.serviceAccountName": pod.Spec.ServiceAccountName,
		"status.hostIP":           pod.Status.HostIP,
		"status.podIP":            pod.Status.PodIP,
	}[path]
	return text, ok
}
