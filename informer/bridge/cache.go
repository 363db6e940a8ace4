package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconq/reconq/informer"
)

// NewCache is cache.New on reconq's informers. It shows at once the writes of a client from
// [NewClient]. Where it cannot tell whether an object exists, a read's error wraps
// [informer.ErrUnavailable] or [informer.ErrIncomplete], and is never NotFound.
//
// It refuses, by name, NewInformer, DefaultWatchErrorHandler and any option that turns bookmarks
// off. The rest keep their meaning and their precedence. Of HTTPClient it uses the Transport.
func NewCache(cfg *rest.Config, o cache.Options) (cache.Cache, error) {
	c, err := connect(cfg, o, nil)
	if err != nil {
		return nil, err
	}
	if o.Mapper == nil {
		httpClient, err := rest.HTTPClientFor(c.Config())
		if err == nil {
			o.Mapper, err = apiutil.NewDynamicRESTMapper(c.Config(), httpClient)
		}
		if err != nil {
			return nil, fmt.Errorf("bridge: %w", err)
		}
	}
	o.Scheme = cmp.Or(o.Scheme, scheme.Scheme)
	return newCache(c, o)
}

// An informerCache is a cache.Cache. It makes an informer for each kind and Go type on demand.
type informerCache struct {
	client        *informer.Client
	scheme        *runtime.Scheme
	mapper        meta.RESTMapper
	settings      settings
	failOnMissing bool

	tasks  *taskGroup
	ready  chan struct{} // is closed when the Client starts its runners
	failed chan struct{} // is closed if Start fails

	mu        sync.RWMutex
	informers map[informerKey]*kindInformer
}

type informerKey struct {
	kind   schema.GroupVersionKind
	goType reflect.Type
}

// newCache needs o's Scheme and Mapper.
func newCache(c *informer.Client, o cache.Options) (cache.Cache, error) {
	s, err := settingsOf(o)
	if err != nil {
		return nil, err
	}
	return &informerCache{
		client: c, scheme: o.Scheme, mapper: o.Mapper, settings: s, failOnMissing: o.ReaderFailOnMissingInformer,
		tasks: newTaskGroup(), ready: make(chan struct{}), failed: make(chan struct{}),
		informers: map[informerKey]*kindInformer{},
	}, nil
}

// NeedLeaderElection lets a cache that is given to a manager's Add run on every replica.
func (c *informerCache) NeedLeaderElection() bool { return false }

// Start runs the informers until ctx ends. It fails if one that was made before can never work.
func (c *informerCache) Start(ctx context.Context) error {
	first := c.tasks.start()
	if !first {
		return errors.New("bridge: the cache has already been started")
	}
	defer c.tasks.stop()
	err := c.client.Run(log.IntoContext(ctx, log.FromContext(ctx).WithName("cache")), informer.RunnerFunc(func(context.Context) error {
		close(c.ready)
		return nil
	}))
	if err != nil {
		close(c.failed)
	}
	return err
}

// WaitForCacheSync waits for Start and for every informer. It also returns true once Start has
// failed, because a manager does not look at that error until then, and cannot be stopped either.
func (c *informerCache) WaitForCacheSync(ctx context.Context) bool {
	select {
	case <-c.tasks.started:
	case <-ctx.Done():
		return false
	}
	c.mu.RLock()
	all := slices.Collect(maps.Values(c.informers))
	c.mu.RUnlock()
	for _, i := range all {
		err := i.waitUntilFilled(ctx)
		if err != nil && !i.removed.Load() {
			return c.startFails(ctx)
		}
	}
	return true
}

// startFails waits to see whether Start fails. It reports false if ctx ends first.
func (c *informerCache) startFails(ctx context.Context) bool {
	select {
	case <-c.failed:
		return true
	case <-c.ready:
	case <-ctx.Done():
	}
	return false
}

func (c *informerCache) GetInformer(ctx context.Context, obj client.Object, opts ...cache.InformerGetOption) (cache.Informer, error) {
	kind, err := apiutil.GVKForObject(obj, c.scheme)
	if err != nil {
		return nil, err
	}
	i, err := c.informerFor(kind, obj)
	if err != nil {
		return nil, err
	}
	o := cache.InformerGetOptions{BlockUntilSynced: new(true)}
	for _, opt := range opts {
		opt(&o)
	}
	if *o.BlockUntilSynced && c.tasks.hasStarted() {
		if err := i.waitUntilFilled(ctx); err != nil {
			return nil, err
		}
	}
	return i, nil
}

func (c *informerCache) GetInformerForKind(ctx context.Context, kind schema.GroupVersionKind, opts ...cache.InformerGetOption) (cache.Informer, error) {
	obj, err := c.newObject(kind)
	if err != nil {
		return nil, err
	}
	return c.GetInformer(ctx, obj, opts...)
}

func (c *informerCache) RemoveInformer(_ context.Context, obj client.Object) error {
	kind, err := apiutil.GVKForObject(obj, c.scheme)
	if err != nil {
		return err
	}
	key := informerKey{kind, reflect.TypeOf(obj)}
	c.mu.Lock()
	i := c.informers[key]
	delete(c.informers, key)
	c.mu.Unlock()
	if i != nil {
		i.remove()
	}
	return nil
}

// newObject returns an object of the scheme's type for a kind, with only that kind set.
func (c *informerCache) newObject(kind schema.GroupVersionKind) (client.Object, error) {
	made, err := c.scheme.New(kind)
	if err != nil {
		return nil, err
	}
	obj, ok := made.(client.Object)
	if !ok {
		return nil, fmt.Errorf("bridge: a %T has no object metadata, and cannot be cached", made)
	}
	obj.GetObjectKind().SetGroupVersionKind(kind)
	return obj, nil
}

// existing returns the informer for a kind in example's Go type, or nil.
func (c *informerCache) existing(kind schema.GroupVersionKind, example client.Object) *kindInformer {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.informers[informerKey{kind, reflect.TypeOf(example)}]
}

// informerFor is existing that makes the informer if there is none.
func (c *informerCache) informerFor(kind schema.GroupVersionKind, example client.Object) (*kindInformer, error) {
	if i := c.existing(kind, example); i != nil {
		return i, nil
	}
	mapping, err := c.mapper.RESTMapping(kind.GroupKind(), kind.Version) // It may send a request.
	if err != nil {
		return nil, err
	}
	if kinds, _, _ := c.scheme.ObjectKinds(example); len(kinds) > 1 && kinds[0] != kind {
		return nil, fmt.Errorf("bridge: a %T is registered as several kinds, and can be cached only as the first, %v", example, kinds[0])
	}

	key := informerKey{kind, reflect.TypeOf(example)}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.informers[key] == nil {
		c.informers[key] = newKindInformer(c, kind, example, mapping.Scope.Name() == meta.RESTScopeNameNamespace)
	}
	return c.informers[key], nil
}
