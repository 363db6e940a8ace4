package bridge_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconq/reconq/informer/bridge"
	"github.com/reconq/reconq/informer/informertest"
)

// A new field would be ignored in silence. Honour it or refuse it, and then add it here.
func TestEveryOptionIsKnown(t *testing.T) {
	for typ, known := range map[reflect.Type]string{
		reflect.TypeFor[cache.Options](): `HTTPClient Scheme Mapper SyncPeriod ReaderFailOnMissingInformer DefaultNamespaces
			DefaultLabelSelector DefaultFieldSelector DefaultTransform DefaultWatchErrorHandler DefaultUnsafeDisableDeepCopy
			DefaultEnableWatchBookmarks ByObject NewInformer`,
		reflect.TypeFor[cache.ByObject]():           "Namespaces Label Field Transform UnsafeDisableDeepCopy EnableWatchBookmarks SyncPeriod",
		reflect.TypeFor[cache.Config]():             "LabelSelector FieldSelector Transform UnsafeDisableDeepCopy EnableWatchBookmarks SyncPeriod",
		reflect.TypeFor[cache.InformerGetOptions](): "BlockUntilSynced",
		reflect.TypeFor[client.Options]():           "HTTPClient Scheme Mapper Cache DryRun FieldOwner FieldValidation Log",
		reflect.TypeFor[client.CacheOptions]():      "Reader DisableFor Unstructured EnableReadYourWritesConsistency",
	} {
		for field := range typ.Fields() {
			if !slices.Contains(strings.Fields(known), field.Name) {
				t.Errorf("the bridge does not know %v.%s", typ, field.Name)
			}
		}
	}
}

func TestARefusalSaysWhatToDoInstead(t *testing.T) {
	inWorld(t, func(w *world) {
		o := cache.Options{NewInformer: toolscache.NewSharedIndexInformer}
		for _, err := range []error{errorOf(bridge.NewCache(w.Config(), o)), errorOf(bridge.NewManager(w.Config(), manager.Options{Cache: o}))} {
			w.says(err, "NewInformer")
			w.says(err, "use ByObject")
		}
		w.says(errorOf(bridge.NewManager(w.Config(), manager.Options{NewCache: cache.New})), "NewCache is not supported: put its settings in Options.Cache")
		w.says(errorOf(bridge.NewClient(w.Config(), client.Options{})), "or use client.New")
	})
}

// randomOptions sets selectors and transforms at every level, each so that it shows which applied.
func randomOptions(r *rand.Rand) cache.Options {
	config := func(level string) (c cache.Config) {
		if r.IntN(3) == 0 {
			c.LabelSelector = must(labels.Parse([]string{"", "n=0", "n!=0", "n in (1,2)"}[r.IntN(4)]))
		}
		if r.IntN(3) == 0 {
			c.FieldSelector = fields.ParseSelectorOrDie([]string{"metadata.name=m1", "metadata.name!=m2", "metadata.namespace=b"}[r.IntN(3)])
		}
		if r.IntN(3) == 0 {
			c.Transform = func(obj any) (any, error) {
				obj.(client.Object).SetAnnotations(map[string]string{"by": level})
				return obj, nil
			}
		}
		return c
	}
	namespaces := func(level string) map[string]cache.Config {
		if r.IntN(3) == 0 {
			return nil
		}
		chosen := map[string]cache.Config{}
		for _, name := range []string{cache.AllNamespaces, "a", "b"} {
			if r.IntN(2) == 0 {
				chosen[name] = config(level + " " + name)
			}
		}
		return chosen
	}
	defaults, ofKind := config("default"), config("kind")
	o := cache.Options{
		Scheme: scheme, DefaultNamespaces: namespaces("default namespace"),
		DefaultLabelSelector: defaults.LabelSelector, DefaultFieldSelector: defaults.FieldSelector, DefaultTransform: defaults.Transform,
	}
	if r.IntN(4) > 0 {
		o.ByObject = map[client.Object]cache.ByObject{&corev1.ConfigMap{}: {
			Namespaces: namespaces("kind's namespace"), Label: ofKind.LabelSelector, Field: ofKind.FieldSelector, Transform: ofKind.Transform,
		}}
	}
	return o
}

func TestOptionsHaveControllerRuntimesPrecedence(t *testing.T) {
	inWorld(t, func(w *world) {
		var keys []string
		for n := range 9 {
			keys = append(keys, fmt.Sprintf("%c/m%d", 'a'+n/3, n%3))
			w.create(configMap(keys[n], "n", fmt.Sprint((n+n/3)%3)))
		}
		contents := func(c cache.Cache) []string {
			stop := w.start(c)
			defer stop()
			seen := w.configMaps(c)
			for _, k := range keys {
				var m corev1.ConfigMap
				err := c.Get(w.Context(), key(k), &m)
				seen = append(seen, fmt.Sprintf("%s: %v, failed %v, absent %v", k, m.Annotations, err != nil, apierrors.IsNotFound(err)))
			}
			return seen
		}
		for seed := range uint64(100) {
			o := randomOptions(rand.New(rand.NewPCG(seed, 0)))
			got, want := contents(must(bridge.NewCache(w.Config(), o))), contents(must(cache.New(w.Config(), o)))
			if !slices.Equal(got, want) {
				w.Fatalf("seed %d:\n got %q\nwant %q", seed, got, want)
			}
		}
	})
}

func TestASelectorOfOneNamespaceWatchesOnlyThere(t *testing.T) {
	inWorld(t, func(w *world) {
		cfg, paths := w.Config(), new(journal)
		cfg.Wrap(recordPaths(paths, "configmaps"))
		c := must(bridge.NewCache(cfg, cache.Options{DefaultFieldSelector: fields.OneTermEqualSelector("metadata.namespace", "b")}))
		w.start(c)
		w.configMaps(c)
		w.equal(slices.Compact(paths.take()), []string{"/api/v1/namespaces/b/configmaps"})
	})
}

func recordPaths(j *journal, containing string) func(http.RoundTripper) http.RoundTripper {
	return func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			if strings.Contains(req.URL.Path, containing) {
				j.add("%s", req.URL.Path)
			}
			return next.RoundTrip(req)
		})
	}
}

func TestEachRequestUsesTheHTTPClientThatTheOptionsName(t *testing.T) {
	inWorld(t, func(w *world) {
		var ofCache, ofClient, ofConfig journal
		httpClient := func(j *journal) *http.Client {
			cfg := w.Config()
			cfg.Wrap(recordPaths(j, "configmaps"))
			return must(rest.HTTPClientFor(cfg))
		}
		cfg := w.Config()
		cfg.Wrap(recordPaths(&ofConfig, "configmaps"))
		o := manager.Options{Cache: cache.Options{HTTPClient: httpClient(&ofCache)}, Client: client.Options{HTTPClient: httpClient(&ofClient)}}
		o.Metrics.BindAddress = "0"
		mgr := must(bridge.NewManager(cfg, o))
		w.start(mgr)
		w.configMaps(mgr.GetClient())
		w.HoldWatches()

		w.ok(mgr.GetClient().Create(w.Context(), configMap("a/new")))
		w.equal(w.configMaps(mgr.GetClient()), []string{"a/new"})
		w.ok(mgr.GetAPIReader().Get(w.Context(), key("a/new"), new(corev1.ConfigMap)))
		w.equal(slices.Compact(ofCache.take()), []string{"/api/v1/configmaps"})
		w.expect(&ofClient, "/api/v1/namespaces/a/configmaps")
		w.expect(&ofConfig, "/api/v1/namespaces/a/configmaps/new")
	})
}

func TestTheMapperDecidesWhatIsServed(t *testing.T) {
	inWorld(t, func(w *world) {
		mapper := meta.NewDefaultRESTMapper(nil)
		mapper.Add(corev1.SchemeGroupVersion.WithKind("ConfigMap"), meta.RESTScopeNamespace)
		c := w.startCache(cache.Options{Mapper: mapper})
		w.configMaps(c)
		w.equal(meta.IsNoMatchError(c.Get(w.Context(), key("a/x"), new(corev1.Pod))), true)
		w.equal(runtime.IsNotRegisteredError(errorOf(c.GetInformerForKind(w.Context(), widgetKind.GroupVersion().WithKind("Gadget")))), true)
	})
}

func TestTheMostSpecificSyncPeriodApplies(t *testing.T) {
	inWorld(t, func(w *world) {
		w.create(configMap("a/hourly"), configMap("b/often"), configMap("c/never"), widget("a/default", int64(1)))
		every := func(period time.Duration) cache.Config { return withNewer(w, cache.Config{}, "SyncPeriod", &period) }
		by := cache.ByObject{Namespaces: map[string]cache.Config{"a": {}, "b": every(time.Minute), "c": every(0)}}
		c := w.startCache(cache.Options{ByObject: map[client.Object]cache.ByObject{&corev1.ConfigMap{}: withNewer(w, by, "SyncPeriod", new(time.Hour))}})
		var events informertest.Recorder
		must(must(c.GetInformer(w.Context(), &corev1.ConfigMap{})).AddEventHandler(&events))
		must(must(c.GetInformer(w.Context(), &Widget{})).AddEventHandler(&events))
		time.Sleep(12 * time.Hour)

		counts := map[string]int{}
		for _, e := range events.Take() {
			counts[e]++
		}
		for name, limits := range map[string][2]int{"a/hourly": {10, 13}, "b/often": {654, 800}, "c/never": {0, 0}, "a/default": {1, 1}} {
			if n := counts["update "+name]; n < limits[0] || n > limits[1] {
				w.Errorf("%s had %d resyncs in 12 hours, want %d to %d", name, n, limits[0], limits[1])
			}
		}
	})
}
