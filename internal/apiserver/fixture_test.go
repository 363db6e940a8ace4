package apiserver_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/reconq/reconq/internal/apiserver"
)

const ns = "default"

var (
	widgets        = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}
	widgetResource = apiserver.Resource{Kind: widgets.GroupVersion().WithKind("Widget"), Status: true}

	create metav1.CreateOptions
	get    metav1.GetOptions
	update metav1.UpdateOptions
	patch  metav1.PatchOptions
	remove metav1.DeleteOptions
	all    metav1.ListOptions
)

// A fixture is a server with clients.
type fixture struct {
	*apiserver.Server
	t       *testing.T
	typed   kubernetes.Interface
	dynamic dynamic.Interface
	maps    corev1client.ConfigMapInterface
	widgets dynamic.ResourceInterface
}

// serve runs a test against a new server, on virtual time.
func serve(t *testing.T, opts apiserver.Options, test func(*testing.T, *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := must(apiserver.New(opts))
		t.Cleanup(s.Close)
		f := &fixture{Server: s, t: t, typed: kubernetes.NewForConfigOrDie(s.Config()), dynamic: dynamic.NewForConfigOrDie(s.Config())}
		f.maps, f.widgets = f.typed.CoreV1().ConfigMaps(ns), f.dynamic.Resource(widgets).Namespace(ns)
		test(t, f)
	})
}

var (
	plain       apiserver.Options
	withWidgets = apiserver.Options{Resources: []apiserver.Resource{widgetResource}}
)

// holding returns the options of a server that starts with the objects, given as YAML.
func holding(objects ...string) (opts apiserver.Options) {
	for _, text := range objects {
		opts.Objects = append(opts.Objects, object(text))
	}
	return opts
}

// add creates a ConfigMap with the given edits.
func (f *fixture) add(name string, edits ...func(*corev1.ConfigMap)) *corev1.ConfigMap {
	return must(f.maps.Create(f.t.Context(), configMap(name, edits...), create))
}

func (f *fixture) names(opts metav1.ListOptions) []string {
	return namesIn(must(f.maps.List(f.t.Context(), opts)))
}

func namesIn(list *corev1.ConfigMapList) (names []string) {
	for _, cm := range list.Items {
		names = append(names, cm.Name)
	}
	return names
}

func (f *fixture) watch(opts metav1.ListOptions) watch.Interface {
	w := must(f.maps.Watch(f.t.Context(), opts))
	f.t.Cleanup(w.Stop)
	return w
}

func configMap(name string, edits ...func(*corev1.ConfigMap)) *corev1.ConfigMap {
	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: name}}
	for _, edit := range edits {
		edit(cm)
	}
	return cm
}

func labelled(cm *corev1.ConfigMap)  { cm.Labels = map[string]string{"k": "a"} }
func finalized(cm *corev1.ConfigMap) { cm.Finalizers = []string{"example.com/hold"} }

func object(text string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	check(yaml.Unmarshal([]byte(text), obj))
	return obj
}

func widget(name, rest string) *unstructured.Unstructured {
	return object(fmt.Sprintf("{apiVersion: example.com/v1, kind: Widget, metadata: {name: %s}, %s}", name, rest))
}

// drain returns the events that a watch has now, as "ADDED a", "ERROR 410" or "end".
func drain(w watch.Interface) (events []string) {
	for {
		synctest.Wait()
		select {
		case e, open := <-w.ResultChan():
			switch obj := e.Object.(type) {
			case *metav1.Status:
				events = append(events, fmt.Sprint(e.Type, " ", obj.Code))
			case metav1.Object:
				if e.Type == watch.Bookmark {
					events = append(events, "BOOKMARK "+obj.GetResourceVersion())
				} else {
					events = append(events, fmt.Sprint(e.Type, " ", obj.GetName()))
				}
			}
			if !open {
				return append(events, "end")
			}
		default:
			return events
		}
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func errOf[T any](_ T, err error) error { return err }

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func saw(t *testing.T, w watch.Interface, want ...string) {
	t.Helper()
	equal(t, "events", drain(w), want)
}

func refused(t *testing.T, code int32, err error) {
	t.Helper()
	if status, ok := err.(apierrors.APIStatus); !ok || status.Status().Code != code { // it must not be wrapped
		t.Errorf("got %v, want a %d", err, code)
	}
}

func invalid(t *testing.T, err error, field string) {
	t.Helper()
	if !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), field+": ") {
		t.Errorf("got %v, want a 422 about %s", err, field)
	}
}
