// Package bridge_test compares the bridge with controller-runtime on a real server. The tests share
// the server and watch all of it, so they run one at a time, and each removes what it made.
package bridge_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/reconq/reconq/informer/bridge"
	"github.com/reconq/reconq/internal/e2e/harness"
)

var (
	server     *harness.Server
	admin      client.Client
	namespaces = []string{"a", "b", "c"}
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	server = must(harness.Launch(harness.Streaming))
	defer server.Stop()
	must(envtest.InstallCRDs(server.Config(), envtest.CRDInstallOptions{Paths: []string{"testdata"}}))
	admin = must(client.New(server.Config(), client.Options{Scheme: scheme}))
	for _, name := range namespaces {
		check(admin.Create(context.Background(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	}
	m.Run()
}

var siteKind = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Site"}

type Site struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              struct {
		Replicas int32  `json:"replicas"`
		Title    string `json:"title,omitempty"`
	} `json:"spec"`
	Status struct {
		Replicas int32 `json:"replicas,omitempty"`
	} `json:"status,omitzero"`
}

type SiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Site `json:"items"`
}

func (s *Site) DeepCopyObject() runtime.Object {
	c := *s
	s.DeepCopyInto(&c.ObjectMeta)
	return &c
}

func (l *SiteList) DeepCopyObject() runtime.Object {
	c := *l
	c.Items = nil
	for _, s := range l.Items {
		c.Items = append(c.Items, *s.DeepCopyObject().(*Site))
	}
	return &c
}

var scheme = func() *runtime.Scheme {
	s := runtime.NewScheme()
	s.AddKnownTypes(siteKind.GroupVersion(), &Site{}, &SiteList{})
	metav1.AddToGroupVersion(s, siteKind.GroupVersion())
	check(clientscheme.AddToScheme(s))
	return s
}()

// A newManager is the one line in which the two sides of a test differ.
type newManager func(*rest.Config, ctrl.Options) (ctrl.Manager, error)

func bridged(cfg *rest.Config, o ctrl.Options) (ctrl.Manager, error) {
	return bridge.NewManager(cfg, o)
}

// complete adds the options that every manager here needs.
func complete(o ctrl.Options) ctrl.Options {
	o.Scheme, o.Metrics.BindAddress, o.Controller.SkipNameValidation = scheme, "0", new(true)
	return o
}

// start runs the manager until stop is called or the test ends, and returns once it leads.
func start(t *testing.T, mgr ctrl.Manager) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := mgr.Start(ctx); err != nil {
			t.Errorf("Start: %v", err)
		}
	}()
	stop = func() {
		cancel()
		<-ended
	}
	t.Cleanup(stop)
	select {
	case <-mgr.Elected():
	case <-ended:
		t.FailNow()
	}
	return stop
}

// stored returns the objects of the kinds that are in the tests' namespaces, or in none.
func stored(kinds ...schema.GroupVersionKind) (objects []*unstructured.Unstructured) {
	for _, kind := range kinds {
		list := new(unstructured.UnstructuredList)
		list.SetGroupVersionKind(kind)
		check(admin.List(context.Background(), list))
		for _, obj := range list.Items {
			if obj.GetNamespace() == "" || slices.Contains(namespaces, obj.GetNamespace()) {
				objects = append(objects, &obj)
			}
		}
	}
	return objects
}

// wipeAfter removes the stored objects of the kinds when the test ends.
func wipeAfter(t *testing.T, kinds ...schema.GroupVersionKind) {
	t.Cleanup(func() {
		ctx := context.Background()
		for _, obj := range stored(kinds...) {
			if len(obj.GetFinalizers()) > 0 {
				check(admin.Patch(ctx, obj, mergePatch(`{"metadata": {"finalizers": null}}`)))
			}
		}
		for _, kind := range kinds {
			for _, namespace := range namespacesOf(kind) {
				check(admin.DeleteAllOf(ctx, shape{kind, "metadata"}.object(client.ObjectKey{}), client.InNamespace(namespace)))
			}
		}
	})
}

func mergePatch(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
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

func (j *journal) take() (lines []string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	lines, j.lines = j.lines, nil
	return lines
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
