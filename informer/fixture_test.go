package informer_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

type (
	configMap = *corev1.ConfigMap
	filter    = informer.Filter[configMap]
)

var forbidden = apierrors.NewForbidden(schema.GroupResource{Resource: "things"}, "", errors.New("no role"))

// A world is a cluster, the client under test, and somebody else's clients.
type world struct {
	*testing.T
	*informertest.Cluster
	client  *informer.Client
	opts    []informer.Option
	shared  bool
	kube    kubernetes.Interface
	dynamic dynamic.Interface
	log     journal

	// intercept, if set, stands between the client under test and the cluster.
	intercept atomic.Pointer[interceptor]
	requests  journal
	config    *rest.Config // of the client under test
}

// inEachMode runs a test on virtual time: with streamed and with plain lists, and
// with default and with shared caches.
func inEachMode(t *testing.T, test func(w *world)) {
	for _, mode := range []string{"streamed,default", "streamed,shared", "listed,default", "listed,shared"} {
		t.Run(mode, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(newWorld(t, mode)) })
		})
	}
}

func newWorld(t *testing.T, mode string) *world {
	w := &world{T: t, shared: strings.Contains(mode, "shared")}
	if w.shared {
		w.opts = []informer.Option{informer.Shared()}
	}
	var opts []informertest.Option
	if strings.Contains(mode, "listed") {
		opts = append(opts, informertest.WithoutStreamingLists())
	}
	w.Cluster = informertest.NewCluster(t, opts...)
	w.kube, w.dynamic = kubernetes.NewForConfigOrDie(w.Config()), dynamic.NewForConfigOrDie(w.Config())

	cfg := w.Config()
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			w.requests.add("%s %s", req.Method, req.URL.RequestURI())
			if intercept := w.intercept.Load(); intercept != nil && *intercept != nil {
				return (*intercept)(req, func() (*http.Response, error) { return next.RoundTrip(req) })
			}
			return next.RoundTrip(req)
		})
	})
	w.config = cfg
	w.reconnect()
	return w
}

// reconnect replaces the client under test, which has not been run.
func (w *world) reconnect(opts ...informer.ClientOption) {
	w.client = must(informer.NewClient(w.config, append(opts, informer.WithScheme(widgetScheme()))...))
}

// inOneMode is inEachMode for a test that does not care how caches are filled and held.
func inOneMode(t *testing.T, test func(w *world)) {
	synctest.Test(t, func(t *testing.T) { test(newWorld(t, "")) })
}

type interceptor func(req *http.Request, send sender) (*http.Response, error)

func (w *world) setIntercept(f interceptor) { w.intercept.Store(&f) }

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// launch runs the client until the test ends, and gives Run's result.
func (w *world) launch(runners ...informer.Runner) (result <-chan error, cancel func()) {
	logger := textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(&w.log)))
	ctx, cancel := context.WithCancel(klog.NewContext(w.Context(), logger))
	errs := make(chan error, 1)
	go func() {
		defer close(errs)
		errs <- w.client.Run(ctx, runners...)
	}()
	w.Cleanup(func() {
		if err := <-errs; err != nil {
			w.Errorf("Run: %v", err)
		}
	})
	synctest.Wait()
	return errs, cancel
}

func (w *world) start(runners ...informer.Runner) {
	w.launch(runners...)
	w.quiet()
}

// offline makes changes that the watches miss, so that only a relist finds them.
func (w *world) offline(changes func()) {
	release := w.HoldWatches()
	changes()
	w.ExpireWatches()
	release()
	w.quiet()
}

// quiet has failing informers try again, and waits for all that follows.
func (w *world) quiet() {
	synctest.Wait()
	w.Settle()
	synctest.Wait()
}

func watch[T informer.Object](w *world, f informer.Filter[T], opts ...informer.Option) *informer.Informer[T] {
	return informer.NewFiltered(w.client, f, append(opts, w.opts...)...)
}

// key reads "name", which is in the namespace ns, or "namespace/name".
func key(text string) types.NamespacedName {
	if namespace, name, ok := strings.Cut(text, "/"); ok {
		return types.NamespacedName{Namespace: namespace, Name: name}
	}
	return types.NamespacedName{Namespace: "ns", Name: text}
}

func short(obj metav1.Object) string {
	return strings.TrimPrefix(klog.KObj(obj).String(), "ns/")
}

// newMap returns a ConfigMap with one value, and labels such as "k=a".
func newMap(name, value string, set ...string) configMap {
	k := key(name)
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: k.Namespace, Name: k.Name, Labels: must(labels.ConvertSelectorToLabelsMap(strings.Join(set, ",")))},
		Data:       map[string]string{"v": value},
	}
}

func setValue(value string) func(configMap) {
	return func(cm configMap) { cm.Data = map[string]string{"v": value} }
}

// put creates or replaces a ConfigMap, as somebody else.
func (w *world) put(name, value string, set ...string) configMap {
	cm := newMap(name, value, set...)
	maps := w.kube.CoreV1().ConfigMaps(cm.Namespace)
	if stored, err := maps.Update(w.Context(), cm, metav1.UpdateOptions{}); !apierrors.IsNotFound(err) {
		return must(stored, err)
	}
	return must(maps.Create(w.Context(), cm, metav1.CreateOptions{}))
}

func (w *world) remove(name string) {
	w.Helper()
	w.ok(w.kube.CoreV1().ConfigMaps(key(name).Namespace).Delete(w.Context(), key(name).Name, metav1.DeleteOptions{}))
}

// show words an object as "name=value", "absent", or the kind of its error.
func show[T informer.Object](obj T, err error) string {
	switch obj := any(obj).(type) {
	case configMap:
		if obj != nil {
			return short(obj) + "=" + obj.Data["v"]
		}
	case *Widget:
		if obj != nil {
			return fmt.Sprintf("%s=%d", short(obj), obj.Spec.Size)
		}
	}
	if err == nil {
		return "absent"
	}
	return showError(err)
}

func showAll[T informer.Object](objects []T, err error) string {
	var words []string
	for _, obj := range objects {
		words = append(words, show(obj, nil))
	}
	return strings.TrimSpace(strings.Join(words, " ") + " " + showError(err))
}

func showError(err error) string {
	switch {
	case err == nil:
		return ""
	case apierrors.IsNotFound(err):
		return "a 404: " + err.Error()
	case errors.Is(err, informer.ErrUnavailable):
		return "unavailable"
	case errors.Is(err, informer.ErrIncomplete):
		return "incomplete"
	}
	return err.Error()
}

// record adds a handler that words its events as "add a=1", "update a=2" and
// "delete a=2 Gone".
func record[T informer.Object](i *informer.Informer[T]) *journal {
	j := new(journal)
	i.AddEventHandler(handler.Events(func(e handler.Event[T]) { j.add("%s", showEvent(e)) }))
	return j
}

func showEvent[T informer.Object](e handler.Event[T]) string {
	switch e.Type {
	case handler.Added:
		return "add " + show(e.New, nil)
	case handler.Updated:
		return "update " + show(e.New, nil)
	}
	return fmt.Sprintf("delete %s %v", show(e.Old, nil), e.Reason)
}

// A journal collects lines from any goroutine.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) add(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, fmt.Sprintf(format, args...))
}

func (j *journal) Write(p []byte) (int, error) {
	j.add("%s", p)
	return len(p), nil
}

func (j *journal) take() (lines []string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	lines, j.lines = j.lines, nil
	return lines
}

func (j *journal) text() string { return strings.Join(j.take(), "\n") }

// expect lets everything settle, and checks what j has collected since last time.
func (w *world) expect(j *journal, want ...string) {
	w.Helper()
	w.quiet()
	w.equal(j.take(), want)
}

// expectAnyOrder is expect for events on different objects.
func (w *world) expectAnyOrder(j *journal, want ...string) {
	w.Helper()
	w.quiet()
	w.equal(j.take(), want, cmpopts.SortSlices(strings.Compare))
}

func (w *world) equal(got, want any, opts ...cmp.Option) {
	w.Helper()
	if diff := cmp.Diff(want, got, opts...); diff != "" {
		w.Errorf("(-want +got):\n%s", diff)
	}
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// says checks that an error or a log has each of the given parts.
func (w *world) says(got any, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			w.Errorf("%q is missing from: %v", part, got)
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errorOf[T any](_ T, err error) error { return err }
