package bridge

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/reconq/reconq/informer"
)

// noPaging is the continue token of every list from controller-runtime's cache. A caller that
// pages passes it back and gets an error, and so cannot take a limited list for a whole one.
const noPaging = "continue-not-supported"

func (c *informerCache) Get(ctx context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	kind, err := apiutil.GVKForObject(into, c.scheme)
	if err != nil {
		return err
	}
	i, err := c.informerToRead(kind, into)
	if err != nil {
		return err
	}
	w, err := i.watchOf(key.Namespace)
	if err != nil {
		return fmt.Errorf("bridge: unable to get: %v because of %w", key, err)
	}
	if err := w.waitUntilFilled(ctx); err != nil {
		return err
	}
	obj, err := w.Get(key)
	if err != nil && !i.isUninstalled(ctx, err) {
		return err
	}
	if obj == nil {
		// controller-runtime too names the kind in place of the resource.
		return apierrors.NewNotFound(schema.GroupResource{Group: kind.Group, Resource: kind.Kind}, key.Name)
	}
	if u, ok := into.(runtime.Unstructured); ok { // Its type may embed Unstructured.
		u.SetUnstructuredContent(obj.(runtime.Unstructured).UnstructuredContent())
	} else {
		assign(into, w.withKind(obj))
	}
	return nil
}

// List fills the list with the objects that are known, also when its error is ErrIncomplete.
func (c *informerCache) List(ctx context.Context, into client.ObjectList, opts ...client.ListOption) error {
	example, err := c.itemOf(into)
	if err != nil {
		return err
	}
	i, err := c.informerToRead(example.GetObjectKind().GroupVersionKind(), example)
	if err != nil {
		return err
	}
	o := new(client.ListOptions).ApplyOptions(opts)
	if o.Continue != "" {
		return errors.New("bridge: continue list option is not supported by the cache: list with no Limit, or page through the manager's GetAPIReader")
	}
	items, err := i.list(ctx, o)
	if err != nil && !errors.Is(err, informer.ErrIncomplete) {
		return err
	}
	if err := meta.SetList(into, items); err != nil {
		return err
	}
	into.SetContinue(noPaging)
	return err
}

// informerToRead returns the informer for a read, and makes it unless the options forbid that.
func (c *informerCache) informerToRead(kind schema.GroupVersionKind, example client.Object) (*kindInformer, error) {
	if c.failOnMissing && c.existing(kind, example) == nil {
		return nil, &cache.ErrResourceNotCached{GVK: kind}
	}
	i, err := c.informerFor(kind, example)
	if err == nil && !c.tasks.hasStarted() {
		return nil, new(cache.ErrCacheNotStarted)
	}
	return i, err
}

// itemOf returns an object of the type of the list's items, with only its kind set.
func (c *informerCache) itemOf(list client.ObjectList) (item client.Object, err error) {
	kind, err := apiutil.GVKForObject(list, c.scheme)
	if err != nil {
		return nil, err
	}
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	switch list.(type) {
	case runtime.Unstructured:
		item = new(unstructured.Unstructured)
	case *metav1.PartialObjectMetadataList:
		item = new(metav1.PartialObjectMetadata)
	default:
		return c.newObject(kind)
	}
	item.GetObjectKind().SetGroupVersionKind(kind)
	return item, nil
}

// list returns the objects that o selects. It returns objects together with an error only if the error is
// ErrIncomplete.
func (i *kindInformer) list(ctx context.Context, o *client.ListOptions) (items []runtime.Object, incomplete error) {
	watches := i.watches
	if o.Namespace != cache.AllNamespaces {
		w, err := i.watchOf(o.Namespace)
		if err != nil {
			return nil, fmt.Errorf("bridge: unable to list: %s because of %w", o.Namespace, err)
		}
		watches = []*watch{w}
	}
	q, err := i.queryOf(o)
	if err != nil {
		return nil, err
	}
	if !i.namespaced && o.Namespace != "" { // reconq's List would ignore the namespace.
		return nil, i.waitUntilFilled(ctx)
	}
	for _, w := range watches {
		if err := w.waitUntilFilled(ctx); err != nil {
			return nil, err
		}
		found, err := q.run(w)
		if i.isUninstalled(ctx, err) {
			continue
		}
		if err != nil && !errors.Is(err, informer.ErrIncomplete) {
			return nil, err
		}
		incomplete = errors.Join(incomplete, err)
		for _, obj := range found {
			items = append(items, w.withKind(obj))
			if int64(len(items)) == o.Limit {
				return items, nil // What is missing could not have been added.
			}
		}
	}
	return items, incomplete
}

// withKind returns an object that was read from w with its kind set.
func (w *watch) withKind(obj informer.Object) informer.Object {
	if obj.GetObjectKind().GroupVersionKind() == w.owner.kind {
		return obj
	}
	if w.shared {
		original := obj
		obj = reflect.New(reflect.TypeOf(obj).Elem()).Interface().(informer.Object)
		assign(obj, original)
	}
	obj.GetObjectKind().SetGroupVersionKind(w.owner.kind)
	return obj
}

// assign is *to = *from, for two pointers of one type.
func assign(to, from informer.Object) { reflect.ValueOf(to).Elem().Set(reflect.ValueOf(from).Elem()) }
