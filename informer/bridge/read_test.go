package bridge_test

import (
	"context"
	"errors"
	"reflect"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/bridge"
	"github.com/reconq/reconq/informer/informertest"
)

var forbidden = apierrors.NewForbidden(schema.GroupResource{Resource: "configmaps"}, "", errors.New("no role"))

// unknown checks that err says that the cache cannot tell.
func (w *world) unknown(err error) {
	w.Helper()
	if !errors.Is(err, informer.ErrUnavailable) || apierrors.IsNotFound(err) {
		w.Fatalf("got the error %v, want ErrUnavailable and not NotFound", err)
	}
}

func TestAClientReadsItsWritesWithNoWatch(t *testing.T) {
	fromManager := func(o manager.Options) func(*world) client.Client {
		return func(w *world) client.Client {
			mgr := w.newManager(o)
			w.start(mgr)
			return mgr.GetClient()
		}
	}
	for name, connect := range map[string]func(*world) client.Client{
		"manager":           fromManager(manager.Options{}),
		"its own NewClient": fromManager(manager.Options{NewClient: client.New}),
		"both":              fromManager(manager.Options{NewClient: bridge.NewClient}),
		"consistency": func(w *world) client.Client {
			return fromManager(manager.Options{Client: client.Options{Cache: withWriteBarrier(w)}})(w)
		},
		"transform":  fromManager(manager.Options{Cache: cache.Options{DefaultTransform: cache.TransformStripManagedFields()}}),
		"namespaces": fromManager(manager.Options{Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{"b": {}, cache.AllNamespaces: {}}}}),
		"no manager": func(w *world) client.Client {
			return must(bridge.NewClient(w.Config(), client.Options{Cache: &client.CacheOptions{Reader: w.startCache(cache.Options{})}}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				c := connect(w)
				w.configMaps(c)
				w.HoldWatches()
				m := configMap("b/m")
				w.ok(c.Create(w.Context(), m))
				w.equal(w.configMaps(c), []string{"b/m"})
				m.Labels = map[string]string{"new": "yes"}
				w.ok(c.Update(w.Context(), m))
				w.equal(w.configMaps(c, client.HasLabels{"new"}), []string{"b/m"})
				w.ok(c.Delete(w.Context(), m))
				w.equal(apierrors.IsNotFound(c.Get(w.Context(), key("b/m"), m)), true)
			})
		})
	}
}

func TestTheCacheShowsWritesMadeWithTheManagersConfig(t *testing.T) {
	inWorld(t, func(w *world) {
		mgr := w.newManager(manager.Options{})
		w.start(mgr)
		w.configMaps(mgr.GetClient())
		w.HoldWatches()
		maps := kubernetes.NewForConfigOrDie(mgr.GetConfig()).CoreV1().ConfigMaps("a")
		must(maps.Create(w.Context(), configMap("a/clientset"), metav1.CreateOptions{}))
		must(informer.NewWriter[*corev1.ConfigMap](bridge.ClientOf(mgr)).Create(w.Context(), configMap("a/writer")))
		w.equal(w.configMaps(mgr.GetClient()), []string{"a/clientset", "a/writer"})
	})
}

func TestReadsHaveTheirKindAndAreSharedOnlyOnRequest(t *testing.T) {
	inWorld(t, func(w *world) {
		w.create(configMap("a/m", "k", "v"))
		for _, shared := range []bool{false, true} {
			c := w.startCache(cache.Options{DefaultUnsafeDisableDeepCopy: &shared})
			var got corev1.ConfigMap
			var list corev1.ConfigMapList
			w.ok(c.Get(w.Context(), key("a/m"), &got))
			w.ok(c.List(w.Context(), &list))
			w.equal([]string{got.Kind, list.Items[0].Kind}, []string{"ConfigMap", "ConfigMap"})
			w.equal(reflect.ValueOf(got.Labels).Pointer() == reflect.ValueOf(list.Items[0].Labels).Pointer(), shared)
		}
	})
}

func TestAReadWaitsForItsInformerAndSaysWhyItGaveUp(t *testing.T) {
	inWorld(t, func(w *world) {
		w.create(configMap("a/m"), configMap("b/m"))
		c := w.newCache(cache.Options{DefaultNamespaces: map[string]cache.Config{"a": {}, "b": {}}})
		_, early := errors.AsType[*cache.ErrCacheNotStarted](c.Get(w.Context(), key("a/m"), new(corev1.ConfigMap)))
		w.equal(early, true)
		lift := w.Fail(informertest.Fault{Resource: "configmaps", Namespace: "b", Err: forbidden})
		w.start(c)

		w.equal(w.configMaps(c, client.InNamespace("a")), []string{"a/m"})
		w.unknown(c.Get(w.Context(), key("c/m"), new(corev1.ConfigMap)))
		ctx, cancel := context.WithTimeout(w.Context(), time.Hour)
		defer cancel()
		err := c.Get(ctx, key("b/m"), new(corev1.ConfigMap))
		w.unknown(err)
		w.says(err, "no role")
		w.equal(apierrors.IsTimeout(err), true)
		w.equal(c.WaitForCacheSync(ctx), false)

		lift()
		w.equal(w.configMaps(c), []string{"a/m", "b/m"})
		w.equal(c.WaitForCacheSync(w.Context()), true)
	})
}

func TestAReadEndsWithItsInformer(t *testing.T) {
	inWorld(t, func(w *world) {
		w.Fail(informertest.Fault{Resource: "configmaps", Err: forbidden})
		c := w.newCache(cache.Options{})
		stop := w.start(c)
		time.AfterFunc(time.Minute, func() { _ = c.RemoveInformer(w.Context(), &corev1.ConfigMap{}) })
		w.unknown(c.Get(w.Context(), key("a/m"), new(corev1.ConfigMap)))
		stop()
		w.unknown(c.Get(w.Context(), key("a/m"), new(corev1.Secret)))
	})
}

func TestAnUndecodableObjectFailsOnlyTheReadsThatMayNeedIt(t *testing.T) {
	inWorld(t, func(w *world) {
		w.create(widget("a/good", int64(1)), widget("a/large", int64(2)), widget("b/bad", "huge"), widget("b/good", int64(1)))
		c := w.startCache(cache.Options{})
		w.ok(c.IndexField(w.Context(), &Widget{}, "size", func(obj client.Object) []string { return []string{strconv.Itoa(obj.(*Widget).Size)} }))
		w.ok(c.Get(w.Context(), key("b/good"), new(Widget)))
		w.unknown(c.Get(w.Context(), key("b/bad"), new(Widget)))

		check := func(items int, incomplete bool, opts ...client.ListOption) {
			w.Helper()
			var list WidgetList
			err := c.List(w.Context(), &list, opts...)
			w.equal([]any{len(list.Items), err != nil, errors.Is(err, informer.ErrIncomplete)}, []any{items, incomplete, incomplete})
		}
		small := client.MatchingFields{"size": "1"}
		check(2, false, client.InNamespace("a"))
		check(1, false, client.InNamespace("a"), small)
		check(1, true, client.InNamespace("b"), small)
		check(2, true, small)
		check(3, true)
	})
}

func TestATransformsErrorCostsOneObject(t *testing.T) {
	inWorld(t, func(w *world) {
		w.create(configMap("a/good"), configMap("a/bad"))
		c := w.startCache(cache.Options{DefaultTransform: func(obj any) (any, error) {
			if obj.(client.Object).GetName() == "bad" {
				return nil, errors.New("too odd")
			}
			return obj, nil
		}})
		w.ok(c.Get(w.Context(), key("a/good"), new(corev1.ConfigMap)))
		err := c.Get(w.Context(), key("a/bad"), new(corev1.ConfigMap))
		w.unknown(err)
		w.says(err, "too odd")
		w.equal(len(w.TakePanics()), 1)
	})
}

func TestUnsafeDisableDeepCopyOnOneCallStillGivesACopy(t *testing.T) {
	inWorld(t, func(w *world) {
		w.create(configMap("a/m", "k", "v"))
		c := w.startCache(cache.Options{})
		var list corev1.ConfigMapList
		w.ok(c.List(w.Context(), &list, client.UnsafeDisableDeepCopy))
		list.Items[0].Labels["k"] = "changed"
		w.ok(c.List(w.Context(), &list, client.UnsafeDisableDeepCopy))
		w.equal(list.Items[0].Labels["k"], "v")
	})
}
