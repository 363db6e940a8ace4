package apiserver_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

const widgetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true, selectableFields: [{jsonPath: .spec.colour}]}
  - {name: v2, served: true}
`

func (f *fixture) crds() dynamic.ResourceInterface {
	return f.dynamic.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
}

func (f *fixture) conditions(crd string) map[any]any {
	list, _, err := unstructured.NestedSlice(must(f.crds().Get(f.t.Context(), crd, get)).Object, "status", "conditions")
	check(err)
	conditions := map[any]any{}
	for _, c := range list {
		conditions[c.(map[string]any)["type"]] = c.(map[string]any)["status"]
	}
	return conditions
}

func TestACRDServesItsObjectsAsGivenInEveryVersion(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		refused(t, 404, errOf(f.widgets.List(t.Context(), all)))
		must(f.crds().Create(t.Context(), object(widgetCRD), create))
		equal(t, "conditions", f.conditions("widgets.example.com"), map[any]any{"NamesAccepted": "True", "Established": "True"})

		a := must(f.widgets.Create(t.Context(), widget("a", "spec: {colour: red, anything: [1, two]}"), create))
		must(f.widgets.Create(t.Context(), widget("b", ""), create))
		equal(t, "selected", must(f.widgets.List(t.Context(), metav1.ListOptions{FieldSelector: "spec.colour=red"})).Items, []unstructured.Unstructured{*a})
		refused(t, 422, errOf(f.widgets.Update(t.Context(), widget("a", ""), update)))

		a.SetAPIVersion("example.com/v2")
		v2 := f.dynamic.Resource(widgets.GroupResource().WithVersion("v2")).Namespace(ns)
		equal(t, "as v2", must(v2.Get(t.Context(), "a", get)), a)
		equal(t, "after a no-op through v2", must(v2.Update(t.Context(), a, update)), a)
	})
}

func TestUnservingAVersionEndsItsWatchesAndKeepsItsObjects(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		setServed := func(served string) {
			edit := `[{"op":"replace","path":"/spec/versions/0/served","value":` + served + `}]`
			must(f.crds().Patch(t.Context(), "widgets.example.com", types.JSONPatchType, []byte(edit), patch))
		}
		must(f.crds().Create(t.Context(), object(widgetCRD), create))
		w := must(f.widgets.Watch(t.Context(), all))
		must(f.widgets.Create(t.Context(), widget("a", ""), create))

		setServed("false")
		saw(t, w, "ADDED a", "end")
		refused(t, 404, errOf(f.widgets.List(t.Context(), all)))
		refused(t, 404, errOf(f.typed.Discovery().ServerResourcesForGroupVersion("example.com/v1")))
		setServed("true")
		equal(t, "objects", len(must(f.widgets.List(t.Context(), all)).Items), 1)
	})
}

func TestADeletedCRDWaitsForItsObjects(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		must(f.crds().Create(t.Context(), object(widgetCRD), create))
		held := widget("held", "")
		held.SetFinalizers([]string{"example.com/hold"})
		must(f.widgets.Create(t.Context(), held, create))
		must(f.widgets.Create(t.Context(), widget("a", ""), create))
		w := must(f.widgets.Watch(t.Context(), all))
		drain(w)

		check(f.crds().Delete(t.Context(), "widgets.example.com", remove))
		saw(t, w, "DELETED a", "MODIFIED held")
		refused(t, 403, errOf(f.widgets.Create(t.Context(), widget("late", ""), create)))
		must(f.widgets.Patch(t.Context(), "held", types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), patch))
		saw(t, w, "DELETED held", "end")
		refused(t, 404, errOf(f.widgets.List(t.Context(), all)))

		must(f.crds().Create(t.Context(), object(widgetCRD), create))
		equal(t, "objects after a reinstall", must(f.widgets.List(t.Context(), all)).Items, nil)
	})
}

func TestACRDWhoseKindIsTakenWaitsForIt(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		rival := object(widgetCRD)
		must(f.crds().Create(t.Context(), rival, create))
		rival.SetName("gadgets.example.com")
		refused(t, 422, errOf(f.crds().Create(t.Context(), rival, create)))
		check(unstructured.SetNestedField(rival.Object, "gadgets", "spec", "names", "plural"))
		must(f.crds().Create(t.Context(), rival, create))
		equal(t, "while taken", f.conditions(rival.GetName())["Established"], "False")
		check(f.crds().Delete(t.Context(), "widgets.example.com", remove))
		equal(t, "once free", f.conditions(rival.GetName())["Established"], "True")
	})
}
