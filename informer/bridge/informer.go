package bridge

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconq/reconq/informer"
)

// A kindInformer is a cache.Informer: one kind in one Go type, with a watch for each namespace
// that the options name, or one for all.
type kindInformer struct {
	cache      *informerCache
	kind       schema.GroupVersionKind
	namespaced bool
	watches    []*watch // in the order of their namespaces
	filled     *countdown

	ctx     context.Context // ends when the informer is removed, or the cache stops
	cancel  context.CancelFunc
	removed atomic.Bool

	mu      sync.RWMutex
	indexes map[string]*index
}

func newKindInformer(c *informerCache, kind schema.GroupVersionKind, example client.Object, namespaced bool) *kindInformer {
	configs := c.settings.configsFor(kind, namespaced)
	i := &kindInformer{
		cache: c, kind: kind, namespaced: namespaced,
		filled: newCountdown(kind.String(), len(configs)), indexes: map[string]*index{},
	}
	i.ctx, i.cancel = context.WithCancel(c.tasks.ctx)
	for _, namespace := range slices.Sorted(maps.Keys(configs)) {
		w := newWatch(i, example, namespace, configs[namespace])
		i.watches = append(i.watches, w)
		c.tasks.add(w.fill)
	}
	return i
}

// watchesOf returns the watch that covers a namespace, or all the watches for "".
func (i *kindInformer) watchesOf(namespace string) ([]*watch, error) {
	if namespace == cache.AllNamespaces {
		return i.watches, nil
	}
	w, err := i.watchOf(namespace)
	return []*watch{w}, err
}

// watchOf returns the watch that covers a namespace.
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
	return nil, fmt.Errorf("bridge: %s in namespace %q is %w: the cache's options leave that namespace out", i.kind.Kind, namespace, informer.ErrUnavailable)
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

// checkRunning returns an error if the informer has stopped.
func (i *kindInformer) checkRunning() error {
	if i.IsStopped() {
		return fmt.Errorf("bridge: the informer of %s has stopped", i.kind.Kind)
	}
	return nil
}

func (i *kindInformer) IsStopped() bool                          { return i.ctx.Err() != nil }
func (i *kindInformer) HasSynced() bool                          { return toolscache.IsDone(i.filled) }
func (i *kindInformer) HasSyncedChecker() toolscache.DoneChecker { return i.filled }
