package workload

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/everyshard/everyshard/internal/envref"
)

// Sources returns the ConfigMap or Secret that a variable comes from.
type Sources func(SourceID) (SourceData, error)

// SourceID names a ConfigMap or a Secret.
type SourceID struct{ Kind, Namespace, Name string }

// SourceData is what a ConfigMap or a Secret has, and who wrote that when.
type SourceData struct {
	Values  map[string]string
	Managed []metav1.ManagedFieldsEntry
}

// Env is the environment that a container would get if it started now. It asks for
// only the sources that could decide a variable that is looked up.
type Env struct {
	sources   Sources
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

// Env returns the environment of an instance.
func (s Sources) Env(i Instance) *Env {
	return &Env{sources: s, pod: i.Pod, container: i.Container, entries: map[int]value{}}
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
	found, err := e.sources(SourceID{kind, e.pod.Namespace, name})
	if err != nil && (!apierrors.IsNotFound(err) || !ptr.Deref(optional, false)) {
		e.fail(variable, err)
	}
	text, set := found.Values[key]
	if edit := (Edit{kind + " " + name, key, LastEdit(found.Managed, key)}); set && !slices.Contains(e.edits, edit) {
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

// Edit is the latest time at which a key of a ConfigMap or Secret may have changed.
type Edit struct {
	// Object is the kind and the name.
	Object, Key string
	Time        time.Time
}

// LastEdit returns when the key's writer last changed it or any other of its
// fields, which is all that the server records. It is zero if that is not known.
func LastEdit(managed []metav1.ManagedFieldsEntry, key string) (last time.Time) {
	for _, entry := range managed {
		if entry.Time != nil && entry.Time.After(last) && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(strconv.Quote("f:"+key))) {
			last = entry.Time.Time
		}
	}
	return last
}
