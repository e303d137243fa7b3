package kubelet

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/ptr"

	"github.com/everyshard/everyshard/internal/envref"
)

// environment is a container's variables by name.
type environment map[string]string

// load adds the variables of the pod's container: envFrom, then env, the later one winning.
func (e environment) load(ctx context.Context, api typedcorev1.ConfigMapsGetter, pod *corev1.Pod) error {
	container, configMaps := pod.Spec.Containers[0], api.ConfigMaps(pod.Namespace)
	for _, from := range container.EnvFrom {
		if from.ConfigMapRef == nil {
			return errors.New("envFrom: the stand-in kubelet supports only configMapRef")
		}
		data, err := configMapData(ctx, configMaps, from.ConfigMapRef.Name, from.ConfigMapRef.Optional)
		if err != nil {
			return fmt.Errorf("envFrom: %w", err)
		}
		for name, value := range data {
			e[from.Prefix+name] = value
		}
	}
	for _, v := range container.Env {
		if err := e.set(ctx, configMaps, pod, v); err != nil {
			return fmt.Errorf("variable %s: %w", v.Name, err)
		}
	}
	return nil
}

func (e environment) set(ctx context.Context, configMaps typedcorev1.ConfigMapInterface, pod *corev1.Pod, v corev1.EnvVar) error {
	switch {
	case v.ValueFrom == nil:
		e[v.Name] = e.expand(v.Value)
	case v.ValueFrom.FieldRef != nil:
		e[v.Name] = podFields(pod)[v.ValueFrom.FieldRef.FieldPath]
	case v.ValueFrom.ConfigMapKeyRef != nil:
		ref := v.ValueFrom.ConfigMapKeyRef
		data, err := configMapData(ctx, configMaps, ref.Name, ref.Optional)
		if err != nil {
			return err
		}
		if value, found := data[ref.Key]; found {
			e[v.Name] = value
		} else if !ptr.Deref(ref.Optional, false) {
			return fmt.Errorf("ConfigMap %s has no key %q", ref.Name, ref.Key)
		}
	default:
		return errors.New("the stand-in kubelet supports only value, fieldRef and configMapKeyRef")
	}
	return nil
}

func (e environment) expand(text string) string {
	return envref.Expand(text, func(name string) (string, bool) {
		value, set := e[name]
		return value, set
	})
}

func (e environment) list() []string {
	list := make([]string, 0, len(e))
	for name, value := range e {
		list = append(list, name+"="+value)
	}
	return list
}

func configMapData(ctx context.Context, configMaps typedcorev1.ConfigMapInterface, name string, optional *bool) (map[string]string, error) {
	configMap, err := configMaps.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) && ptr.Deref(optional, false) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return configMap.Data, nil
}

// podFields has every path that the API server accepts in a variable's fieldRef.
func podFields(pod *corev1.Pod) map[string]string {
	fields := map[string]string{
		"metadata.name":           pod.Name,
		"metadata.namespace":      pod.Namespace,
		"metadata.uid":            string(pod.UID),
		"spec.nodeName":           nodeName,
		"spec.serviceAccountName": pod.Spec.ServiceAccountName,
		"status.hostIP":           podIP,
		"status.hostIPs":          podIP,
		"status.podIP":            podIP,
		"status.podIPs":           podIP,
	}
	for name, value := range pod.Labels {
		fields["metadata.labels['"+name+"']"] = value
	}
	for name, value := range pod.Annotations {
		fields["metadata.annotations['"+name+"']"] = value
	}
	return fields
}
