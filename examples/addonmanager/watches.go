package main

import (
	"cmp"
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"github.com/reconq/reconq/informer"
)

// watches opens a watch for each kind when it is first needed, and keeps it.
type watches struct {
	client  *informer.Client
	handler cache.ResourceEventHandler // nil if events are not wanted
	byKind  sync.Map                   // schema.GroupVersionKind to *watch
}

// A watch holds the objects of one kind that have the mode label.
type watch struct {
	*informer.Informer[*object]
	*meta.RESTMapping
}

func (ws *watches) of(ctx context.Context, kind schema.GroupVersionKind) (*watch, error) {
	if w, ok := ws.byKind.Load(kind); ok {
		return w.(*watch), nil
	}
	mapping, err := ws.client.ResourceFor(ctx, kind)
	if err != nil {
		return nil, err
	}
	labelled := informer.Filter[*object]{LabelSelector: modeLabel}
	w := &watch{informer.NewDynamic(ws.client, mapping.Resource, labelled, informer.Optional()), mapping}
	if first, lost := ws.byKind.LoadOrStore(kind, w); lost {
		w.Close()
		return first.(*watch), nil
	}
	if ws.handler != nil {
		w.AddEventHandler(ws.handler)
	}
	return w, nil
}

// scope gives k the namespace that kubectl would, which may be none.
func (w *watch) scope(k key) key {
	if w.Scope.Name() == meta.RESTScopeNameRoot {
		return k.in("")
	}
	return k.in(cmp.Or(k.namespace, metav1.NamespaceDefault))
}

func (w *watch) getLive(ctx context.Context, k key) (*object, error) {
	return w.GetLive(ctx, types.NamespacedName{Namespace: k.namespace, Name: k.name})
}

// list waits until the cache is full or failing, and returns what it holds.
func (w *watch) list(ctx context.Context) ([]*object, error) {
	_ = wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		return w.HasSynced() || w.Err() != nil, nil
	})
	return w.List("", nil) // says so if the wait was in vain
}
