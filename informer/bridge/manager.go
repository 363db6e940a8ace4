package bridge

import (
	"cmp"
	"errors"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconq/reconq/informer"
)

var errOtherCache = errors.New("bridge: the manager's cache is not from NewManager or NewCache")

// NewManager is manager.New with the cache of [NewCache]. The cache shows a write at once if that
// is made by the manager's client, or by any other that is built on its GetConfig or GetHTTPClient.
// It refuses o.NewCache, and whatever NewCache refuses.
//
// A manager that wins the election lists again before it counts as elected, so it starts from all that the
// last leader wrote. It keeps the Lease through a slow list. If a list is still failing after
// o.Controller.CacheSyncTimeout, 2 minutes by default, the manager ends. A Lease in another cluster than
// cfg's gets no Events.
//
// opts configure the [informer.Client] behind the cache. Its start timeout is zero by default, since
// each controller has a CacheSyncTimeout. Confine the cache with o.Cache.DefaultNamespaces: under
// [informer.WithNamespaces], an object elsewhere is NotFound, as if a selector had left it out.
//
// With [informer.WithShadow], the writes of all those clients are dry runs, the manager takes no
// Lease, and its recorders send nothing.
func NewManager(cfg *rest.Config, o manager.Options, opts ...informer.ClientOption) (manager.Manager, error) {
	if o.NewCache != nil {
		return nil, errors.New("bridge: manager.Options.NewCache is not supported: put its settings in Options.Cache, or keep ctrl.NewManager and build on bridge.NewCache and bridge.NewClient")
	}
	o.Cache.Scheme = cmp.Or(o.Cache.Scheme, o.Scheme)
	c, err := connect(cfg, o.Cache, opts)
	if err != nil {
		return nil, err
	}
	o.NewCache = func(_ *rest.Config, completed cache.Options) (cache.Cache, error) { return newCache(c, completed) }
	cfg, o.Client = writeThrough(c, cfg, o.Client)
	o.LeaderElection = o.LeaderElection && !c.IsShadow()
	if o.LeaderElection {
		return newElectedManager(cfg, o)
	}
	mgr, err := manager.New(cfg, o)
	if err != nil || !c.IsShadow() {
		return mgr, err
	}
	return withSilentRecorders(mgr), nil
}

// ClientOf returns the Client behind the manager's cache, for reconq's own informers and writers.
// The manager runs it. ClientOf panics unless the cache is from [NewManager] or [NewCache].
//
// Each cache has a lag of its own. So a reconciler that reads the manager's cache must be woken by
// that cache's informers, and not by one made on this Client. For an exec or a port-forward use
// the manager's GetConfig, since client-go cannot take their credentials from this Client's Config.
//
// The manager's cache options do not apply to informers that are made on this Client. Give those a
// Filter.
func ClientOf(mgr manager.Manager) *informer.Client {
	c, ok := mgr.GetCache().(*informerCache)
	if !ok {
		panic(errOtherCache)
	}
	return c.client
}

// A shadowManager is a manager whose recorders send nothing. R is the type that controller-runtime's
// GetEventRecorder returns.
type shadowManager[R any] struct{ manager.Manager }

func (shadowManager[R]) GetEventRecorder(string) R { return any(silentRecorder{}).(R) }

// GetEventRecorderFor returns a FakeRecorder with no channel, which drops every Event.
func (shadowManager[R]) GetEventRecorderFor(string) record.EventRecorder {
	return new(record.FakeRecorder)
}

type silentRecorder struct{}

func (silentRecorder) Eventf(_, _ runtime.Object, _, _, _, _ string, _ ...any) {}

func (silentRecorder) AnnotatedEventf(_, _ runtime.Object, _ map[string]string, _, _, _, _ string, _ ...any) {
}
