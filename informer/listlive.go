package informer

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/cache"
)

// ListLive lists the server's latest objects, whatever the caches, their filters
// and WithNamespaces say. Its arguments and its order are those of Informer.List. If an object
// cannot be decoded, it returns the rest and an error that wraps ErrIncomplete.
//
// It needs to know the resource, so for Unstructured use NewDynamicWriter or NewDynamic.
func (w *Writer[T]) ListLive(ctx context.Context, namespace string, s labels.Selector) ([]T, error) {
	objects, err := w.listLive(ctx, namespace, orEverything(s))
	if err != nil {
		err = fmt.Errorf("listing %v: %w", w.target, err)
	}
	slices.SortFunc(objects, func(a, b T) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return objects, err
}

func (w *Writer[T]) listLive(ctx context.Context, namespace string, s labels.Selector) (objects []T, err error) {
	if err := cache.CheckPrintable(s); err != nil {
		return nil, fmt.Errorf("the selector: %w", err)
	}
	_, selectable := s.Requirements()
	switch {
	case w.err != nil || !selectable:
		return nil, w.err
	case w.target == api.Target{}:
		return nil, api.Misusef("this Writer serves every kind; see NewDynamicWriter")
	}
	query := api.Query{Form: w.typ.Form, Namespace: namespace, LabelSelector: s.String()}
	// A CRD may have returned with another scope, so a 404 has discovery read again.
	for _, discover := range []func(context.Context, api.Target) (*api.Resource, error){w.client.conn.Resolve, w.client.conn.Rediscover} {
		query.Resource, err = discover(ctx, w.target)
		if err != nil {
			return nil, err
		}
		objects, err = w.list(ctx, query)
		if !apierrors.IsNotFound(err) {
			return objects, err
		}
	}
	return nil, fmt.Errorf("the resource is %w", ErrNotServed)
}

func (w *Writer[T]) list(ctx context.Context, query api.Query) (objects []T, incomplete error) {
	add := func(raw api.Raw) error {
		obj, _, problem := w.typ.Decode(query.Resource, raw)
		if problem == nil {
			objects = append(objects, obj.(T))
			return nil
		}
		metadata, err := raw.Metadata()
		if err == nil && incomplete == nil {
			incomplete = fmt.Errorf("the list is %w: %v %w", ErrIncomplete, klog.KObj(metadata), problem)
		}
		return err
	}
	if _, err := w.client.conn.ListPages(ctx, query, metav1.ListOptions{}, add, api.PauseWhileBusy(ctx)); err != nil {
		return nil, err
	}
	return objects, incomplete
}
