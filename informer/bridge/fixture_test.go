package bridge_test

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/bridge"
	"github.com/reconq/reconq/informer/informertest"
)

func init() { log.SetLogger(logr.Discard()) }

var widgetKind = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}

// A Widget is a custom resource with no schema, so a stored size need not be a number.
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Size              int `json:"size"`
}

type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Widget `json:"items"`
}

func (w *Widget) DeepCopyObject() runtime.Object {
	c := *w
	w.DeepCopyInto(&c.ObjectMeta)
	return &c
}

func (l *WidgetList) DeepCopyObject() runtime.Object {
	c := *l
	c.Items = nil
	for _, w := range l.Items {
		c.Items = append(c.Items, *w.DeepCopyObject().(*Widget))
	}
	return &c
}

var scheme = func() *runtime.Scheme {
	s := runtime.NewScheme()
	s.AddKnownTypes(widgetKind.GroupVersion(), &Widget{}, &WidgetList{})
	metav1.AddToGroupVersion(s, widgetKind.GroupVersion())
	return must(s, clientscheme.AddToScheme(s))
}()

// A world is a cluster on virtual time, with the namespaces a, b and c.
type world struct {
	*testing.T
	*informertest.Cluster
	other client.Client // somebody else's
}

func inWorld(t *testing.T, test func(w *world), opts ...informertest.Option) {
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Minute) }) // client-go v0.34's queues and backoffs need time in order to end.
		w := &world{T: t, Cluster: informertest.NewCluster(t, append(opts, informertest.WithResource(informertest.Resource{Kind: widgetKind}))...)}
		w.other = must(client.New(w.Config(), client.Options{Scheme: scheme}))
		for _, name := range []string{"a", "b", "c"} {
			w.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
		}
		test(w)
	})
}

func (w *world) create(objects ...client.Object) {
	w.Helper()
	for _, obj := range objects {
		w.ok(w.other.Create(w.Context(), obj))
	}
}

// start runs a cache or a manager until stop is called or the test ends.
func (w *world) start(r manager.Runnable) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	result := make(chan error, 1)
	go func() { result <- r.Start(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-result; err != nil {
			w.Errorf("Start: %v", err)
		}
	})
	w.Cleanup(stop)
	synctest.Wait()
	return stop
}

func (w *world) newCache(o cache.Options) cache.Cache {
	o.Scheme = scheme
	return must(bridge.NewCache(w.Config(), o))
}

func (w *world) startCache(o cache.Options) cache.Cache {
	c := w.newCache(o)
	w.start(c)
	return c
}

func (w *world) newManager(o manager.Options, opts ...informer.ClientOption) manager.Manager {
	o.Scheme, o.Metrics.BindAddress = scheme, "0"
	if o.Controller.SkipNameValidation == nil {
		o.Controller.SkipNameValidation = new(true)
	}
	return must(bridge.NewManager(w.Config(), o, opts...))
}

// configMaps returns the keys of the ConfigMaps that r lists, in order.
func (w *world) configMaps(r client.Reader, opts ...client.ListOption) (keys []string) {
	w.Helper()
	var list corev1.ConfigMapList
	ctx, cancel := context.WithTimeout(w.Context(), time.Hour)
	defer cancel()
	w.ok(r.List(ctx, &list, opts...))
	for _, item := range list.Items {
		keys = append(keys, client.ObjectKeyFromObject(&item).String())
	}
	slices.Sort(keys)
	return keys
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) equal(got, want any) {
	w.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		w.Fatalf("(-want +got):\n%s", diff)
	}
}

func (w *world) says(err error, text string) {
	w.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		w.Fatalf("got the error %v, want one that says %q", err, text)
	}
}

// expect checks what a journal has gained, once nothing more happens.
func (w *world) expect(j *journal, want ...string) {
	w.Helper()
	synctest.Wait()
	w.equal(j.take(), want)
}

// The tests run on the oldest controller-runtime and on the newest, so they reach by reflection what
// only the newer ones have.

// withNewer returns the struct s with a field set, and skips the test if s has no such field.
func withNewer[S any](w *world, s S, field string, value any) S {
	f := reflect.ValueOf(&s).Elem().FieldByName(field)
	if !f.IsValid() {
		w.Skipf("this controller-runtime has no %T.%s", s, field)
	}
	f.Set(reflect.ValueOf(value))
	return s
}

func withWriteBarrier(w *world) *client.CacheOptions {
	return new(withNewer(w, client.CacheOptions{}, "EnableReadYourWritesConsistency", new(true)))
}

// callNewer returns the result of a method, or nil if v has no such method.
func callNewer(v any, method string, args ...any) any {
	m := reflect.ValueOf(v).MethodByName(method)
	if !m.IsValid() {
		return nil
	}
	var values []reflect.Value
	for _, arg := range args {
		values = append(values, reflect.ValueOf(arg))
	}
	return m.Call(values)[0].Interface()
}

func key(text string) client.ObjectKey {
	namespace, name, _ := strings.Cut(text, "/")
	return client.ObjectKey{Namespace: namespace, Name: name}
}

// configMap makes one with the labels that are given as "name", "value".
func configMap(text string, labels ...string) *corev1.ConfigMap {
	m := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: key(text).Namespace, Name: key(text).Name, Labels: map[string]string{}}}
	for pair := range slices.Chunk(labels, 2) {
		m.Labels[pair[0]] = pair[1]
	}
	return m
}

func widget(text string, size any) *unstructured.Unstructured {
	u := &unstructured.Unstructured{Object: map[string]any{"size": size}}
	u.SetGroupVersionKind(widgetKind)
	u.SetNamespace(key(text).Namespace)
	u.SetName(key(text).Name)
	return u
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errorOf[T any](_ T, err error) error { return err }

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// A journal collects lines from any goroutine. As a handler it notes each event.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) add(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, fmt.Sprintf(format, args...))
}

func (j *journal) take() (lines []string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	lines, j.lines = j.lines, nil
	return lines
}

func (j *journal) OnAdd(obj any, _ bool) { j.add("add %s", obj.(client.Object).GetName()) }
func (j *journal) OnUpdate(_, obj any)   { j.add("update %s", obj.(client.Object).GetName()) }

func (j *journal) OnDelete(obj any) {
	if tombstone, ok := obj.(toolscache.DeletedFinalStateUnknown); ok {
		j.add("tombstone %s", tombstone.Key)
		return
	}
	j.add("delete %s", obj.(client.Object).GetName())
}
