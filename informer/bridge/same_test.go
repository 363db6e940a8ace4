package bridge_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metav1beta1 "k8s.io/apimachinery/pkg/apis/meta/v1beta1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/yaml"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/bridge"
	"github.com/reconq/reconq/informer/informertest"
)

// A side is the bridge or its control, which is controller-runtime's own cache.
type side struct {
	*world
	isBridge   bool
	newCache   cache.NewCacheFunc
	newClient  client.NewClientFunc
	newManager func(*rest.Config, manager.Options) (manager.Manager, error)
}

// onBothSides runs a test on controller-runtime, and then on the bridge.
func onBothSides(t *testing.T, test func(s side), opts ...informertest.Option) {
	bridged := func(cfg *rest.Config, o manager.Options) (manager.Manager, error) { return bridge.NewManager(cfg, o) }
	t.Run("controller-runtime", func(t *testing.T) {
		defer func() { // Its watch of metadata leaves a goroutine behind, which is no concern of these tests.
			if value := recover(); value != nil && !strings.Contains(fmt.Sprint(value), "blocked goroutines remain") {
				panic(value)
			}
		}()
		inWorld(t, func(w *world) { test(side{w, false, cache.New, client.New, manager.New}) }, opts...)
	})
	t.Run("bridge", func(t *testing.T) {
		inWorld(t, func(w *world) { test(side{w, true, bridge.NewCache, bridge.NewClient, bridged}) }, opts...)
	})
}

func (s side) startCache(o cache.Options) cache.Cache {
	c := must(s.newCache(s.Config(), o))
	s.start(c)
	return c
}

// soon returns a context that ends a read which hangs.
func (w *world) soon() context.Context {
	ctx, cancel := context.WithTimeout(w.Context(), 10*time.Second)
	w.Cleanup(cancel)
	return ctx
}

var (
	configMapKind = corev1.SchemeGroupVersion.WithKind("ConfigMap")
	aAndB         = map[string]cache.Config{"a": {}, "b": {}}
)

func TestErrorsHaveControllerRuntimesWords(t *testing.T) {
	onBothSides(t, func(s side) {
		s.create(configMap("a/m"))
		s.Fail(informertest.Fault{Resource: "secrets", Err: forbidden})
		whole, confined := s.startCache(cache.Options{}), s.startCache(cache.Options{DefaultNamespaces: aAndB})
		index := func() error {
			return whole.IndexField(s.Context(), &corev1.ConfigMap{}, "name", func(obj client.Object) []string { return []string{obj.GetName()} })
		}
		s.ok(index())
		list := func(c cache.Cache, opt client.ListOption) error {
			return c.List(s.Context(), new(corev1.ConfigMapList), opt)
		}
		selecting := func(text string) error {
			return list(whole, client.MatchingFieldsSelector{Selector: fields.ParseSelectorOrDie(text)})
		}
		byObject := func(obj client.Object, by cache.ByObject) error {
			return errorOf(s.newCache(s.Config(), cache.Options{ByObject: map[client.Object]cache.ByObject{obj: by}}))
		}
		removeStranger := func(c cache.Cache) error {
			return must(c.GetInformer(s.Context(), &corev1.ConfigMap{})).RemoveEventHandler(nil)
		}
		removed := must(whole.GetInformer(s.Context(), &corev1.Pod{}))
		s.ok(whole.RemoveInformer(s.Context(), &corev1.Pod{}))
		synctest.Wait()
		badTLS := &rest.Config{Host: "https://apiserver.invalid", TLSClientConfig: rest.TLSClientConfig{CAData: []byte("no certificate")}}

		for _, c := range []struct {
			err   error
			words string
		}{
			{confined.Get(s.Context(), key("c/m"), new(corev1.ConfigMap)), "unable to get: c/m because of unknown namespace for the cache"},
			{list(confined, client.InNamespace("c")), "unable to list: c because of unknown namespace for the cache"},
			{list(whole, client.Continue("token")), "continue list option is not supported by the cache"},
			{list(confined, client.Continue("token")), "continue list option is not supported by the cache"},
			{selecting("name!=m"), "non-exact field matches are not supported by the cache"},
			{selecting(""), "non-exact field matches are not supported by the cache"},
			{selecting("size=1"), "Index with name field:size does not exist"},
			{selecting("name=m,size=1"), "index with name field:size does not exist"},
			{index(), "indexer conflict"},
			{whole.Start(s.Context()), "informer already started"},
			{whole.Get(s.soon(), key("a/m"), new(corev1.Secret)), "failed waiting for *v1.Secret Informer to sync"},
			{whole.Get(s.Context(), key("/m"), new(corev1.ConfigMap)), `ConfigMap "m" not found`},
			{errorOf(removed.AddEventHandler(new(journal))), "was not added to shared informer because it has stopped already"},
			{removed.AddIndexers(toolscache.Indexers{"x": toolscache.MetaNamespaceIndexFunc}), "indexer was not added because it has stopped already"},
			{removeStranger(whole), "invalid key type"},
			{removeStranger(confined), "registration is not a registration returned by"},
			{byObject(&corev1.Node{}, cache.ByObject{Namespaces: aAndB}), "type *v1.Node is not namespaced, but its ByObject.Namespaces setting is not nil"},
			{byObject(&Widget{}, cache.ByObject{}), "failed to determine if *bridge_test.Widget is namespaced"},
			{errorOf(s.newCache(badTLS, cache.Options{})), "could not create HTTP client from config"},
			{errorOf(s.newManager(nil, manager.Options{})), "must specify Config"},
			{errorOf(s.newClient(nil, client.Options{})), "must provide non-nil rest.Config to client.New"},
		} {
			s.says(c.err, c.words)
		}
	})
}

func TestACacheWithBookmarksTurnedOffWorks(t *testing.T) {
	onBothSides(t, func(s side) {
		c := s.startCache(cache.Options{DefaultEnableWatchBookmarks: new(false)})
		s.configMaps(c)
		s.create(configMap("a/m"))
		synctest.Wait()
		s.equal(s.configMaps(c), []string{"a/m"})
	}, informertest.WithoutStreamingLists()) // controller-runtime would wait for the bookmark that ends a streamed list.
}

func TestAConfigsQPSDoesNotHoldUpTheFirstLists(t *testing.T) {
	onBothSides(t, func(s side) {
		namespaces := map[string]cache.Config{}
		for n := range 80 {
			namespaces[fmt.Sprint("tenant-", n)] = cache.Config{}
		}
		cfg := s.Config()
		cfg.QPS, cfg.Burst = 20, 30
		c := must(s.newCache(cfg, cache.Options{DefaultNamespaces: namespaces}))
		for _, obj := range []client.Object{&corev1.ConfigMap{}, &corev1.Secret{}, &corev1.Pod{}, &corev1.Service{}} {
			must(c.GetInformer(s.Context(), obj))
		}
		start := time.Now()
		s.start(c)
		s.equal(c.WaitForCacheSync(s.Context()), true)
		if took := time.Since(start); took >= 2*time.Second {
			s.Errorf("the sync took %v of virtual time", took)
		}
	}, informertest.WithoutStreamingLists())
}

func TestATransformToAnotherTypeIsHeardOfOrEndsTheCache(t *testing.T) {
	onBothSides(t, func(s side) {
		s.create(configMap("a/m"))
		c := must(s.newCache(s.Config(), cache.Options{DefaultTransform: func(obj any) (any, error) {
			return meta.AsPartialObjectMetadata(obj.(metav1.Object)), nil
		}}))
		var events journal
		must(must(c.GetInformer(s.Context(), &corev1.ConfigMap{})).AddEventHandler(&events))
		err := c.Start(s.soon())
		if !s.isBridge {
			s.expect(&events, "add m")
			return
		}
		s.says(err, "a transform turned a *v1.ConfigMap into a *v1.PartialObjectMetadata")
		s.says(err, "builder.OnlyMetadata")
		s.TakePanics()
	})
}

func TestMetadataIsReadWhenTheSchemeHasBothOfItsVersions(t *testing.T) {
	onBothSides(t, func(s side) {
		s.create(configMap("a/m"))
		both := runtime.NewScheme()
		s.ok(errors.Join(clientscheme.AddToScheme(both), metav1.AddMetaToScheme(both), metav1beta1.AddMetaToScheme(both)))
		m := new(metav1.PartialObjectMetadata)
		m.SetGroupVersionKind(configMapKind)
		s.ok(s.startCache(cache.Options{Scheme: both}).Get(s.soon(), key("a/m"), m))
		s.equal([]string{m.Kind, m.Name}, []string{"ConfigMap", "m"})
	})
}

func TestATypeWithSeveralKindsIsCachedAsEach(t *testing.T) {
	onBothSides(t, func(s side) {
		s.create(configMap("a/map"), widget("a/widget", int64(1)))
		both := runtime.NewScheme()
		both.AddKnownTypeWithName(configMapKind, &Widget{})
		both.AddKnownTypes(widgetKind.GroupVersion(), &Widget{}, &WidgetList{})
		metav1.AddToGroupVersion(both, widgetKind.GroupVersion())
		var events journal
		must(must(s.startCache(cache.Options{Scheme: both}).GetInformerForKind(s.soon(), widgetKind)).AddEventHandler(&events))
		s.expect(&events, "add widget")
	})
}

type wrapped struct{ unstructured.Unstructured }

func TestATypeThatEmbedsUnstructuredIsWatched(t *testing.T) {
	onBothSides(t, func(s side) {
		s.create(widget("a/w", int64(1)))
		c, obj := s.startCache(cache.Options{}), new(wrapped)
		obj.SetGroupVersionKind(widgetKind)
		s.ok(c.Get(s.soon(), key("a/w"), widget("", nil)))
		var events journal
		must(must(c.GetInformer(s.soon(), obj)).AddEventHandler(&events))
		s.create(widget("a/later", int64(2)))
		s.expect(&events, "add w", "add later")
		if s.isBridge { // controller-runtime can watch such a type, but not read into it.
			s.ok(c.Get(s.soon(), key("a/later"), obj))
			s.equal(obj.Object["size"], int64(2))
		}
	})
}

func TestAStaticMapperNeedsNoDiscovery(t *testing.T) {
	onBothSides(t, func(s side) {
		s.create(configMap("a/m"))
		s.Fail(informertest.Fault{Verb: "discovery"})
		mapper := meta.NewDefaultRESTMapper(nil)
		mapper.Add(configMapKind, meta.RESTScopeNamespace)
		c := s.startCache(cache.Options{Mapper: mapper})
		s.ok(c.Get(s.soon(), key("a/m"), new(corev1.ConfigMap)))
		if s.isBridge {
			s.HoldWatches()
			writer := must(s.newClient(s.Config(), client.Options{Mapper: mapper, Cache: &client.CacheOptions{Reader: c}}))
			s.ok(writer.Create(s.Context(), configMap("a/own")))
			s.equal(s.configMaps(c), []string{"a/m", "a/own"})
		}
	})
}

func TestTheWatchErrorHandlerHearsOfEachFailure(t *testing.T) {
	onBothSides(t, func(s side) {
		time.AfterFunc(5*time.Second, s.Fail(informertest.Fault{Resource: "configmaps", Err: forbidden}))
		var failures journal
		c := s.startCache(cache.Options{DefaultWatchErrorHandler: func(ctx context.Context, r *toolscache.Reflector, err error) {
			failures.add("%s forbidden=%v", r.TypeDescription(), apierrors.IsForbidden(err))
			toolscache.DefaultWatchErrorHandler(ctx, r, err)
		}})
		s.configMaps(c)
		heard := failures.take()
		s.equal(len(heard) >= 2, true)
		s.equal(slices.Compact(heard), []string{"*v1.ConfigMap forbidden=true"})
	})
}

func TestAKindThatCannotBeWatchedIsListedAgain(t *testing.T) {
	for name, refusal := range map[string]error{"no right": forbidden, "no such verb": apierrors.NewMethodNotSupported(corev1.Resource("configmaps"), "watch")} {
		t.Run(name, func(t *testing.T) {
			onBothSides(t, func(s side) {
				s.create(configMap("a/first"))
				s.Fail(informertest.Fault{Verb: "watch", Resource: "configmaps", Err: refusal})
				var failures journal
				c := s.startCache(cache.Options{DefaultWatchErrorHandler: func(_ context.Context, _ *toolscache.Reflector, err error) {
					failures.add("%v", apierrors.ReasonForError(err))
				}})
				s.ok(c.Get(s.soon(), key("a/first"), new(corev1.ConfigMap)))
				time.Sleep(time.Hour)
				s.ok(s.other.Delete(s.Context(), configMap("a/first")))
				s.create(configMap("a/later"))
				time.Sleep(time.Minute)
				s.equal(s.configMaps(c), []string{"a/later"})
				s.equal(slices.Compact(failures.take()), []string{string(apierrors.ReasonForError(refusal))})
			})
		})
	}
}

func TestASecondClusterOnAShadowsConfigIsAShadow(t *testing.T) {
	onBothSides(t, func(s side) {
		s.create(configMap("a/m"))
		var changes, events journal
		mgr := s.world.newManager(manager.Options{}, informer.WithShadow(func(c informer.Change) { changes.add("%s %v", c.Verb, c.Key) }))
		second := must(cluster.New(mgr.GetConfig(), func(o *cluster.Options) { o.NewCache, o.NewClient = s.newCache, s.newClient }))
		s.start(second)
		must(must(second.GetCache().GetInformer(s.soon(), &corev1.ConfigMap{})).AddEventHandler(&events))
		s.ok(second.GetClient().Delete(s.Context(), configMap("a/m")))
		s.ok(second.GetClient().Create(s.Context(), configMap("a/new")))

		s.expect(&events, "add m")
		s.expect(&changes, "delete a/m", "create a/new")
		s.equal(s.configMaps(second.GetClient()), []string{"a/m"})
		s.equal(s.configMaps(s.other), []string{"a/m"})
	})
}

// gadgets returns a CRD with two versions, and an object of it.
func gadgets() (crd, gadget *unstructured.Unstructured) {
	parse := func(text string) *unstructured.Unstructured {
		u := new(unstructured.Unstructured)
		return must(u, yaml.Unmarshal([]byte(text), u))
	}
	crd = parse(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.example.org},
  spec: {group: example.org, scope: Namespaced, names: {kind: Gadget, plural: gadgets},
    versions: [{name: v1, served: true}, {name: v2, served: true, storage: true}]}}`)
	return crd, parse(`{apiVersion: example.org/v1, kind: Gadget, metadata: {namespace: a, name: g}}`)
}

func TestTheObjectsOfADeletedCRDAreNotFound(t *testing.T) {
	onBothSides(t, func(s side) {
		crd, gadget := gadgets()
		s.create(crd, gadget)
		var failures journal
		c := s.startCache(cache.Options{DefaultWatchErrorHandler: func(_ context.Context, _ *toolscache.Reflector, err error) {
			failures.add("not found=%v", apierrors.IsNotFound(err))
		}})
		s.ok(c.Get(s.soon(), key("a/g"), gadget))
		s.ok(s.other.Delete(s.Context(), crd))
		time.Sleep(time.Minute)

		s.equal(apierrors.IsNotFound(c.Get(s.soon(), key("a/g"), gadget)), true)
		list := new(unstructured.UnstructuredList)
		list.SetGroupVersionKind(gadget.GroupVersionKind())
		s.ok(c.List(s.soon(), list))
		s.equal(len(list.Items), 0)
		s.equal(failures.take()[0], "not found=true")

		crd, gadget = gadgets()
		s.create(crd, gadget)
		time.Sleep(2 * time.Minute)
		s.ok(c.Get(s.soon(), key("a/g"), gadget))
	})
}

func TestAnObjectIsNeverNotFoundWhileItExists(t *testing.T) {
	for name, hide := range map[string]func(s side, crd client.Object){
		"its version is no longer served": func(s side, crd client.Object) {
			s.ok(s.other.Patch(s.Context(), crd, client.RawPatch(types.JSONPatchType, []byte(`[{"op": "add", "path": "/spec/versions/0/served", "value": false}]`))))
		},
		"a gateway answers 404 to everything": func(s side, _ client.Object) {
			s.Fail(informertest.Fault{Err: apierrors.NewGenericServerResponse(http.StatusNotFound, "", corev1.Resource(""), "", "", 0, false)})
			s.CutWatches()
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBothSides(t, func(s side) {
				crd, gadget := gadgets()
				s.create(crd, gadget)
				c := s.startCache(cache.Options{})
				var events journal
				must(must(c.GetInformer(s.soon(), gadget)).AddEventHandler(&events))
				hide(s, crd)
				time.Sleep(10 * time.Minute)
				s.equal(apierrors.IsNotFound(c.Get(s.soon(), key("a/g"), gadget)), false)
				s.expect(&events, "add g")
			})
		})
	}
}
