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
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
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
// It refuses NewInformer, and asks for bookmarks whatever the options say. The rest keep their
// meaning and their precedence. Of HTTPClient it uses the Transport. DefaultWatchErrorHandler is
// given a Reflector that only names the type, and must not be run.
//
// Where controller-runtime's cache would fail too, the error contains controller-runtime's message.
//
// Nothing tells a cache of an election, so only the cache of [NewManager] lists again for a new leader.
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
			return nil, fmt.Errorf("bridge: could not create RESTMapper from config: %w", err)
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
	onWatchError  toolscache.WatchErrorHandlerWithContext // may be nil
	catalog       *catalog

	tasks  *taskGroup
	ready  chan struct{} // is closed when the Client starts its runners
	failed chan struct{} // is closed if Start fails
	fatal  chan error    // holds the first mistake that is to end Start

	mu        sync.RWMutex
	informers map[informerKey]*kindInformer
}

type informerKey struct {
	kind   schema.GroupVersionKind
	goType reflect.Type
}

// keyOf returns the key of the informer that serves example. Every type that embeds Unstructured
// is served by the informer of Unstructured, as in controller-runtime.
func keyOf(kind schema.GroupVersionKind, example client.Object) informerKey {
	if _, ok := example.(runtime.Unstructured); ok {
		return informerKey{kind, reflect.TypeFor[*unstructured.Unstructured]()}
	}
	return informerKey{kind, reflect.TypeOf(example)}
}

// newObject returns an object of the key's Go type, with only its kind set.
func (k informerKey) newObject() client.Object {
	obj := reflect.New(k.goType.Elem()).Interface().(client.Object)
	obj.GetObjectKind().SetGroupVersionKind(k.kind)
	return obj
}

// newCache needs o's Scheme and Mapper.
func newCache(c *informer.Client, o cache.Options) (cache.Cache, error) {
	s, err := settingsOf(o)
	if err != nil {
		return nil, err
	}
	catalog, err := newCatalog(c)
	if err != nil {
		return nil, err
	}
	return &informerCache{
		client: c, scheme: o.Scheme, mapper: o.Mapper, settings: s, catalog: catalog,
		failOnMissing: o.ReaderFailOnMissingInformer, onWatchError: o.DefaultWatchErrorHandler,
		tasks: newTaskGroup(), ready: make(chan struct{}), failed: make(chan struct{}), fatal: make(chan error, 1),
		informers: map[informerKey]*kindInformer{},
	}, nil
}

// NeedLeaderElection lets a cache that is given to a manager's Add run on every replica.
func (c *informerCache) NeedLeaderElection() bool { return false }

// Start runs the informers until ctx ends. It fails if an informer that was made before can never
// work, or if a transform changes an object's Go type.
func (c *informerCache) Start(ctx context.Context) error {
	first := c.tasks.start()
	if !first {
		return errors.New("bridge: informer already started: a cache starts once")
	}
	defer c.tasks.stop()
	ctx = unthrottled(log.IntoContext(ctx, log.FromContext(ctx).WithName("cache")))
	err := c.client.Run(ctx, informer.RunnerFunc(func(ctx context.Context) error {
		close(c.ready)
		select {
		case err := <-c.fatal:
			return err
		case <-ctx.Done():
			return nil
		}
	}))
	if err != nil {
		close(c.failed)
	}
	return err
}

// fail makes Start return err, unless it already has an error to return.
func (c *informerCache) fail(err error) {
	select {
	case c.fatal <- err:
	default:
	}
}

// WaitForCacheSync waits for Start and for every informer. It also returns true once Start has failed,
// because a manager neither looks at Start's error nor can be stopped until WaitForCacheSync has returned
// true.
func (c *informerCache) WaitForCacheSync(ctx context.Context) bool {
	select {
	case <-c.tasks.started:
	case <-ctx.Done():
		return false
	}
	for _, i := range c.all() {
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
	return asInformer(i), nil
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
	key := keyOf(kind, obj)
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

func (c *informerCache) all() []*kindInformer {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.informers))
}

// existing returns the informer for a kind in example's Go type, or nil.
func (c *informerCache) existing(kind schema.GroupVersionKind, example client.Object) *kindInformer {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.informers[keyOf(kind, example)]
}

// informerFor returns the informer for a kind in example's Go type, and makes the informer if there is none.
func (c *informerCache) informerFor(kind schema.GroupVersionKind, example client.Object) (*kindInformer, error) {
	if i := c.existing(kind, example); i != nil {
		return i, nil
	}
	mapping, err := c.mapper.RESTMapping(kind.GroupKind(), kind.Version) // It may send a request.
	if err != nil {
		return nil, err
	}
	key := keyOf(kind, example)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.informers[key] == nil {
		c.informers[key] = newKindInformer(c, key, mapping)
	}
	return c.informers[key], nil
}
