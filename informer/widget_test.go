package informer_test

import (
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

var (
	widgets = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}
	crds    = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
)

// A Widget is a custom resource.
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              struct {
		Size  int64        `json:"size"`
		Parts []Part       `json:"parts,omitempty"`
		Due   *metav1.Time `json:"due,omitempty"`
		Fuse  fuse         `json:"fuse,omitempty"`
	} `json:"spec"`
	Status struct {
		Note string `json:"note,omitempty"`
	} `json:"status"`

	private *int // A Widget cannot be packed while this is set.
}

// A fuse panics when it is decoded.
type fuse string

func (*fuse) UnmarshalJSON(data []byte) error { panic(string(data)) }

type Part struct {
	Name  string `json:"name"`
	Count int64  `json:"count,omitempty"`
}

func (w *Widget) DeepCopyObject() runtime.Object {
	c := *w
	w.DeepCopyInto(&c.ObjectMeta)
	c.Spec.Parts, c.Spec.Due = slices.Clone(w.Spec.Parts), w.Spec.Due.DeepCopy()
	return &c
}

func widgetScheme() *runtime.Scheme {
	s := runtime.NewScheme()
	s.AddKnownTypes(widgets.GroupVersion(), &Widget{})
	return s
}

func parse(format string, args ...any) *unstructured.Unstructured {
	u := new(unstructured.Unstructured)
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), u); err != nil {
		panic(err)
	}
	return u
}

// store creates or replaces an object, as somebody else.
func (w *world) store(r schema.GroupVersionResource, u *unstructured.Unstructured) {
	objects := w.dynamic.Resource(r).Namespace(u.GetNamespace())
	old, err := objects.Get(w.Context(), u.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		must(objects.Create(w.Context(), u, metav1.CreateOptions{}))
		return
	}
	u.SetResourceVersion(must(old, err).GetResourceVersion())
	must(objects.Update(w.Context(), u, metav1.UpdateOptions{}))
}

// install creates or changes the CRD. It always serves v2.
func (w *world) install(serveV1 bool) { w.installWithScope(serveV1, "Namespaced") }

func (w *world) installWithScope(serveV1 bool, scope string) {
	w.store(crds, parse(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: %s
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: %v, storage: false, subresources: {status: {}}}
  - {name: v2, served: true, storage: true}
`, scope, serveV1))
}

func (w *world) uninstall() {
	w.ok(w.dynamic.Resource(crds).Delete(w.Context(), "widgets.example.com", metav1.DeleteOptions{}))
}

// putWidget stores a Widget whose spec, in YAML, need not fit the Go type.
func (w *world) putWidget(name, spec string) {
	w.store(widgets, parse(`{apiVersion: example.com/v1, kind: Widget, metadata: {namespace: ns, name: %s, labels: {name: %[1]s}}, spec: %s}`, name, spec))
}
