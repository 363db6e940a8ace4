package informer_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr/funcr"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/e2e/harness"
)

// A rig is one test's corner of a server, and the client under test.
type rig struct {
	t         *testing.T
	ctx       context.Context
	server    *harness.Server
	namespace string

	// These are somebody else, and go straight to the server.
	kube    kubernetes.Interface
	dynamic dynamic.Interface

	proxy    *harness.Proxy
	client   *informer.Client // goes through proxy
	requests journal          // the proxy's, as "GET /path?query"
	logs     journal          // the client's, at the default verbosity
}

var rigs atomic.Int32

func newRig(t *testing.T, s *harness.Server) *rig {
	r := &rig{
		t: t, ctx: t.Context(), server: s,
		kube: kubernetes.NewForConfigOrDie(s.Config()), dynamic: dynamic.NewForConfigOrDie(s.Config()),
	}
	r.namespace = r.newNamespace(nil)
	r.connect(s.Config())
	return r
}

// connect replaces the client with one that is cfg's user.
func (r *rig) connect(cfg *rest.Config) {
	r.proxy = must(harness.NewProxy(cfg))(r.t)
	r.t.Cleanup(r.proxy.Close)
	r.proxy.Fail(func(req *http.Request) int {
		r.requests.add(req.Method + " " + req.URL.RequestURI())
		return 0
	})
	r.client = must(informer.NewClient(r.proxy.Config(), informer.WithScheme(r.scheme())))(r.t)
}

func (r *rig) newNamespace(labels map[string]string) string {
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("test", rigs.Add(1)), Labels: labels}}
	return must(r.kube.CoreV1().Namespaces().Create(r.ctx, ns, metav1.CreateOptions{}))(r.t).Name
}

// run is Client.Run, with its log kept.
func (r *rig) run(runners ...informer.Runner) error {
	logger := funcr.New(func(_, line string) { r.logs.add(line) }, funcr.Options{})
	return r.client.Run(klog.NewContext(r.ctx, logger), runners...)
}

// start runs the client until the test ends, and returns once it has synced.
func (r *rig) start(runners ...informer.Runner) {
	r.t.Helper()
	done := make(chan error, 1)
	go func() { done <- r.run(runners...) }()
	r.t.Cleanup(func() { check(r.t, <-done) })
	r.await("the client has synced", func() bool { return r.client.HasSynced() || len(done) > 0 })
	if len(done) > 0 {
		r.t.FailNow()
	}
}

func (r *rig) await(what string, done func() bool) {
	r.t.Helper()
	harness.Eventually(r.t, what, func() error {
		if !done() {
			return fmt.Errorf("the log is %q", r.logs.all())
		}
		return nil
	})
}

// expect waits for as many lines as are wanted, and takes and compares them.
func (r *rig) expect(j *journal, want ...string) {
	r.t.Helper()
	harness.Eventually(r.t, fmt.Sprintf("%q have happened", want), func() error {
		if got := j.all(); len(got) < len(want) {
			return fmt.Errorf("only %q have", got)
		}
		return nil
	})
	equal(r.t, "what happened", j.take(), want)
}

func (r *rig) key(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: r.namespace, Name: name}
}

func (r *rig) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: r.namespace, Name: name}
}

// watch returns an informer for the rig's namespace.
func watch[T informer.Object](r *rig, opts ...informer.Option) *informer.Informer[T] {
	return informer.NewFiltered(r.client, informer.Filter[T]{Namespace: r.namespace}, opts...)
}

// A journal collects lines from any goroutine.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) add(line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, line)
}

func (j *journal) all() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.lines)
}

func (j *journal) take() (lines []string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	lines, j.lines = j.lines, nil
	return lines
}

// record keeps an informer's events as "add a", "update a" and "delete a: Gone".
func record[T informer.Object](i *informer.Informer[T]) *journal {
	j := new(journal)
	i.AddEventHandler(handler.Events(func(e handler.Event[T]) {
		switch e.Type {
		case handler.Added:
			j.add("add " + e.New.GetName())
		case handler.Updated:
			j.add("update " + e.New.GetName())
		case handler.Deleted:
			j.add(fmt.Sprintf("delete %s: %v", e.Old.GetName(), e.Reason))
		}
	}))
	return j
}

func names[T informer.Object](objects []T) (all []string) {
	for _, obj := range objects {
		all = append(all, obj.GetName())
	}
	return all
}

// must is used as must(f())(t), since a call with two results must be the only
// argument.
func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
