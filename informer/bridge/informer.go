package bridge

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/reconq/reconq/informer"
)

// A kindInformer is a cache.Informer: one kind in one Go type, with a watch for each namespace
// that the options name, or one for all.
type kindInformer struct {
	informerKey
	cache      *informerCache
	mapping    *meta.RESTMapping
	namespaced bool
	watches    []*watch // in the order of their namespaces
	filled     *countdown

	ctx     context.Context // ends when the informer is removed, or the cache stops
	cancel  context.CancelFunc
	removed atomic.Bool

	mu      sync.RWMutex
	indexes map[string]*index
}

func newKindInformer(c *informerCache, key informerKey, mapping *meta.RESTMapping) *kindInformer {
	i := &kindInformer{
		cache: c, informerKey: key, mapping: mapping,
		namespaced: mapping.Scope.Name() == meta.RESTScopeNameNamespace, indexes: map[string]*index{},
	}
	configs := c.settings.configsFor(key.kind, i.namespaced)
	i.filled = newCountdown(key.kind.String(), len(configs))
	i.ctx, i.cancel = context.WithCancel(c.tasks.ctx)
	for _, namespace := range slices.Sorted(maps.Keys(configs)) {
		w := newWatch(i, namespace, configs[namespace])
		i.watches = append(i.watches, w)
		c.tasks.add(w.fill)
		if c.onWatchError != nil {
			c.tasks.add(w.reportFailures)
		}
	}
	return i
}

// watchOf returns the watch that covers a namespace. The caller says what its error prevented.
func (i *kindInformer) watchOf(namespace string) (*watch, error) {
	n, found := slices.BinarySearchFunc(i.watches, namespace, func(w *watch, namespace string) int {
		return strings.Compare(w.namespace, namespace)
	})
	switch {
	case found:
		return i.watches[n], nil
	case i.watches[0].namespace == cache.AllNamespaces:
		return i.watches[0], nil
	}
	return nil, fmt.Errorf("unknown namespace for the cache: %s in namespace %q is %w, since the cache's options leave that namespace out",
		i.kind.Kind, namespace, informer.ErrUnavailable)
}

func (i *kindInformer) waitUntilFilled(ctx context.Context) error {
	for _, w := range i.watches {
		if err := w.waitUntilFilled(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (i *kindInformer) remove() {
	i.removed.Store(true)
	i.cancel()
	for _, w := range i.watches {
		w.Close()
	}
}

func (i *kindInformer) IsStopped() bool { return i.ctx.Err() != nil }
func (i *kindInformer) HasSynced() bool { return i.filled.isDone() }
