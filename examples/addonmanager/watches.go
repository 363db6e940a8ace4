package main

import (
	"cmp"
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
)

// An addonCache holds the objects of one kind that have the mode label.
type addonCache = informer.Informer[informer.Object]

// watch returns the cache of a kind, which it opens at the first call and keeps.
func (m *manager) watch(kind schema.GroupVersionKind) *addonCache {
	open, _ := m.caches.LoadOrStore(kind, sync.OnceValue(func() *addonCache {
		example := &object{}
		example.SetGroupVersionKind(kind)
		addons := informer.NewFor(m.client, example, informer.Filter[informer.Object]{LabelSelector: modeLabel}, informer.Optional())
		if !m.once {
			addons.AddEventHandler(handler.Map(m.queue, func(obj *object) []key { return []key{keyOf(obj)} },
				handler.GenerationChanged, handler.LabelsChanged, handler.AnnotationsChanged))
		}
		return addons
	}))
	return open.(func() *addonCache)()
}

// A resource reads and writes the objects of one kind on the server.
type resource struct {
	*informer.Writer[*object]
	*meta.RESTMapping
}

// resourceOf asks the server about a kind until it has an answer, and from then on watches the kind.
func (m *manager) resourceOf(ctx context.Context, kind schema.GroupVersionKind) (*resource, error) {
	if r, ok := m.resources.Load(kind); ok {
		return r.(*resource), nil
	}
	mapping, err := m.client.ResourceFor(ctx, kind)
	if err != nil {
		return nil, err
	}
	m.watch(kind)
	r := &resource{informer.NewDynamicWriter(m.client, mapping.Resource), mapping}
	m.resources.Store(kind, r)
	return r, nil
}

// scope gives k the namespace that kubectl would, which may be none.
func (r *resource) scope(k key) key {
	if r.Scope.Name() == meta.RESTScopeNameRoot {
		return k.in("")
	}
	return k.in(cmp.Or(k.namespace, metav1.NamespaceDefault))
}

func (r *resource) getLive(ctx context.Context, k key) (*object, error) {
	return r.GetLive(ctx, types.NamespacedName{Namespace: k.namespace, Name: k.name})
}
