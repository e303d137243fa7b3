package read

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"

	"github.com/everyshard/everyshard/internal/cli/workload"
)

// once returns a function that calls read at most once for each key.
func once[Key comparable, Value any](read func(Key) (Value, error)) func(Key) (Value, error) {
	values, errs := map[Key]Value{}, map[Key]error{}
	return func(key Key) (Value, error) {
		if _, done := values[key]; !done {
			values[key], errs[key] = read(key)
		}
		return values[key], errs[key]
	}
}

// listAll returns every item of a list, which it asks for in pages.
func listAll[Item, List runtime.Object](ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), options metav1.ListOptions) ([]Item, error) {
	var items []Item
	err := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	}).EachListItem(ctx, options, func(item runtime.Object) error {
		items = append(items, item.(Item))
		return nil
	})
	if err != nil {
		return nil, err
	}
	return items, nil
}

func listPods(ctx context.Context, client kubernetes.Interface, namespace, selector string) ([]*corev1.Pod, error) {
	return listAll[*corev1.Pod](ctx, client.CoreV1().Pods(namespace).List, metav1.ListOptions{LabelSelector: selector})
}

// Leases lists the Leases of a namespace.
func Leases(ctx context.Context, client kubernetes.Interface, namespace string, options metav1.ListOptions) ([]*coordinationv1.Lease, error) {
	return listAll[*coordinationv1.Lease](ctx, client.CoordinationV1().Leases(namespace).List, options)
}

// getConfigMap returns nil for a ConfigMap that does not exist.
func getConfigMap(ctx context.Context, client kubernetes.Interface, namespace, name string) (*corev1.ConfigMap, error) {
	configMap, err := client.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return configMap, err
}

// Sources reads the ConfigMaps and Secrets that variables come from, each at most once.
func Sources(ctx context.Context, client kubernetes.Interface) workload.Sources {
	return once(func(id workload.SourceID) (workload.SourceData, error) {
		if id.Kind == "ConfigMap" {
			configMap, err := client.CoreV1().ConfigMaps(id.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
			if err != nil {
				return workload.SourceData{}, err
			}
			return workload.SourceData{Values: configMap.Data, Managed: configMap.ManagedFields}, nil
		}
		secret, err := client.CoreV1().Secrets(id.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
		if err != nil {
			return workload.SourceData{}, err
		}
		values := make(map[string]string, len(secret.Data))
		for key, value := range secret.Data {
			values[key] = string(value)
		}
		return workload.SourceData{Values: values, Managed: secret.ManagedFields}, nil
	})
}
