package children_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/e2e/harness"
)

// The tests share it, each in a namespace of its own.
var server *harness.Server

func TestMain(m *testing.M) {
	var stop func()
	server, stop = harness.Share(harness.Streaming)
	defer stop()
	m.Run()
}

var knownTypes = func() *runtime.Scheme {
	s := runtime.NewScheme()
	s.AddKnownTypeWithName(widgetKind, new(Widget))
	metav1.AddToGroupVersion(s, widgetKind.GroupVersion())
	if err := scheme.AddToScheme(s); err != nil {
		log.Panic(err)
	}
	return s
}()

// A rig is one test's namespace, an owner in it, and a client that goes through a proxy.
type rig struct {
	*testing.T
	ctx       context.Context
	namespace string // It is also the manager of the test's children.
	owner     informer.Object
	stranger  client.Client // goes straight to the server

	proxy  *harness.Proxy
	client *informer.Client

	mu       sync.Mutex
	requests []string // the methods of those for objects in the namespace
}

var rigs atomic.Int32

func newRig(t *testing.T) *rig {
	r := &rig{T: t, ctx: t.Context(), namespace: fmt.Sprint("test", rigs.Add(1))}
	r.stranger = client.WithFieldOwner(must(client.New(server.Config(), client.Options{Scheme: knownTypes})), "stranger")
	r.ok(r.stranger.Create(r.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.namespace}}))
	r.owner = &corev1.ConfigMap{ObjectMeta: r.meta("owner")}
	r.ok(r.stranger.Create(r.ctx, r.owner))
	r.proxy = must(harness.NewProxy(server.Config()))
	t.Cleanup(r.proxy.Close)
	r.proxy.Fail(func(req *http.Request) int {
		r.mu.Lock()
		defer r.mu.Unlock()
		if strings.Contains(req.URL.Path, "/namespaces/"+r.namespace+"/") {
			r.requests = append(r.requests, req.Method)
		}
		return 0
	})
	r.reconnect()
	return r
}

func (r *rig) reconnect() {
	r.client = must(informer.NewClient(r.proxy.Config(), informer.WithScheme(knownTypes)))
}

// start runs the client until stop is called or the test ends, and returns once it has synced.
func (r *rig) start(runners ...informer.Runner) (stop func()) {
	c, done := r.client, make(chan error, 1)
	ctx, cancel := context.WithCancel(r.ctx)
	go func() { done <- c.Run(ctx, runners...) }()
	stop = sync.OnceFunc(func() {
		cancel()
		r.ok(<-done)
	})
	r.Cleanup(stop)
	r.await("the client has synced", func() bool { return c.HasSynced() || len(done) > 0 })
	return stop
}

func (r *rig) takeRequests() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	methods := strings.Join(r.requests, " ")
	r.requests = nil
	return methods
}

func (r *rig) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: r.namespace, Name: name}
}

// edit patches obj as the stranger, and updates it. A patch that is a list is a JSON patch, and any
// other a merge patch. Both are in YAML.
func (r *rig) edit(obj client.Object, patch string) {
	r.Helper()
	r.ok(r.stranger.Patch(r.ctx, obj, patchOf(patch)))
}

func patchOf(text string) client.Patch {
	data := must(yaml.YAMLToJSON([]byte(text)))
	if data[0] == '[' {
		return client.RawPatch(types.JSONPatchType, data)
	}
	return client.RawPatch(types.MergePatchType, data)
}

// A family is a running client with the children of one type.
type family[T informer.Object] struct {
	*rig
	*informer.Children[T]
	cache *informer.Informer[T] // shares the cache of Children
	stop  func()
}

func newFamily[T informer.Object](r *rig) *family[T] {
	f := &family[T]{rig: r, stop: func() {}}
	f.restart()
	return f
}

func (f *family[T]) restart() {
	f.stop()
	f.reconnect()
	f.Children = informer.NewChildren[T](f.client, f.namespace)
	f.cache = informer.NewFiltered(f.client, informer.Filter[T]{LabelSelector: "reconq.github.io/managed-by=" + f.namespace}, informer.KeepManagedFields())
	informer.NewFiltered(f.client, informer.Filter[*corev1.ConfigMap]{FieldSelector: "metadata.name=owner"}) // A first create then needs no read.
	f.stop = f.start()
}

// ensure checks the methods of the requests that Ensure sends.
func (f *family[T]) ensure(want T, methods string) T {
	f.Helper()
	f.takeRequests()
	stored, err := f.Ensure(f.ctx, f.owner, want)
	f.ok(err)
	f.equal(f.takeRequests(), methods)
	return stored
}

// shadow returns what Ensure does in a shadow run, and the fields that it reports.
func (f *family[T]) shadow(want T) (result T, fields []string) {
	f.Helper()
	report := informer.WithShadow(func(c informer.Change) { fields = append(fields, c.Fields...) })
	c := must(informer.NewClient(server.Config(), informer.WithScheme(knownTypes), report))
	children := informer.NewChildren[T](c, f.namespace)
	defer (&rig{T: f.T, ctx: f.ctx, client: c}).start()()
	result, err := children.Ensure(f.ctx, f.owner, want)
	f.ok(err)
	return result, fields
}

// awaitChange waits until the cache no longer has a version of obj.
func (f *family[T]) awaitChange(obj T, version string) {
	f.Helper()
	f.await("the cache has the change", func() bool {
		for _, cached := range must(f.cache.List(obj.GetNamespace(), nil)) {
			if cached.GetResourceVersion() == version {
				return false
			}
		}
		return true
	})
}

// disturb is edit on a copy, and waits for the cache.
func (f *family[T]) disturb(obj T, patch string) {
	f.Helper()
	f.edit(obj.DeepCopyObject().(T), patch)
	f.awaitChange(obj, obj.GetResourceVersion())
}

func (r *rig) await(what string, done func() bool) {
	r.Helper()
	harness.Eventually(r, what, func() error {
		if !done() {
			return errors.New("not yet")
		}
		return nil
	})
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) equal(got, want any) {
	r.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.Errorf("(-want +got):\n%s", diff)
	}
}

func (r *rig) says(err error, part string) {
	r.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		r.Errorf("%q is missing from the error: %v", part, err)
	}
}

// parse returns an object named a, from the YAML of the rest.
func parse[T any, P interface {
	*T
	informer.Object
}](text string) P {
	obj := P(new(T))
	if err := yaml.UnmarshalStrict([]byte(text), obj); err != nil {
		panic(err)
	}
	obj.SetName("a")
	return obj
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errorOf[T any](_ T, err error) error { return err }
