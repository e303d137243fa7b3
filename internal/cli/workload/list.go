package workload

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
)

// ListAll returns every item of a list, which it asks for in pages.
func ListAll[Item, List runtime.Object](ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), options metav1.ListOptions) ([]Item, error) {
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
