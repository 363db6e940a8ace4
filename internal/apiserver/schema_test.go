package apiserver_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/reconq/reconq/internal/apiserver"
)

const partCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: parts.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Part, plural: parts}
  conversion: {strategy: Webhook}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}, scale: {specReplicasPath: .spec.count, statusReplicasPath: .status.ready}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [size]
            properties:
              size: {type: string, enum: [S, M]}
              count: {type: integer, maximum: 10, default: 1}
              code: {type: string, pattern: '^[a-z]+$'}
              port: {x-kubernetes-int-or-string: true}
              tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}
              free: {type: object, x-kubernetes-preserve-unknown-fields: true}
          status: {type: object, required: [ready], properties: {ready: {type: integer}, note: {type: string}}}
`

func (f *fixture) parts() dynamic.ResourceInterface {
	return f.dynamic.Resource(widgets.GroupVersion().WithResource("parts")).Namespace(ns)
}

func part(spec string) *unstructured.Unstructured {
	return object("{apiVersion: example.com/v1, kind: Part, metadata: {name: a}, spec: {" + spec + "}}")
}

func TestACustomObjectIsDefaultedAndPruned(t *testing.T) {
	serve(t, holding(partCRD), func(t *testing.T, f *fixture) {
		got := must(f.parts().Create(t.Context(), part("size: S, code: null, port: http, unknown: 1, free: {a: {b: null}}"), create))
		equal(t, "spec", got.Object["spec"], part("size: S, count: 1, port: http, free: {a: {b: null}}").Object["spec"])
	})
}

func TestACustomObjectIsCheckedOnEveryKindOfWrite(t *testing.T) {
	serve(t, holding(partCRD), func(t *testing.T, f *fixture) {
		ctx := t.Context()
		for spec, field := range map[string]string{
			"": "spec.size", "size: L": "spec.size", "size: S, count: 11": "spec.count", "size: S, count: a": "spec.count",
			"size: S, code: A": "spec.code", "size: S, port: true": "spec.port", "size: S, tags: [a, a]": "spec.tags[1]",
		} {
			invalid(t, errOf(f.parts().Create(ctx, part(spec), create)), field)
		}
		invalid(t, errOf(f.parts().Apply(ctx, "a", part("size: L"), metav1.ApplyOptions{FieldManager: "m"})), "spec.size")
		refused(t, 500, errOf(f.parts().Apply(ctx, "a", part("size: S, unknown: 1"), metav1.ApplyOptions{FieldManager: "m"})))
		must(f.parts().Create(ctx, part("size: S"), create))
		invalid(t, errOf(f.parts().Patch(ctx, "a", types.MergePatchType, []byte(`{"status":{"note":"a"}}`), patch, "status")), "status.ready")
	})
	_, err := apiserver.New(holding(partCRD, "{apiVersion: example.com/v1, kind: Part, metadata: {name: a}, spec: {}}"))
	invalid(t, err, "spec.size")
}

func TestAChangedSchemaShowsInOldObjectsAndSparesTheirValues(t *testing.T) {
	serve(t, holding(partCRD), func(t *testing.T, f *fixture) {
		edit := func(spec string) error {
			return errOf(f.parts().Patch(t.Context(), "a", types.MergePatchType, []byte(`{"spec":`+spec+`}`), patch))
		}
		must(f.parts().Create(t.Context(), part("size: M, code: a"), create))
		stricter := object(strings.NewReplacer("[S, M]", "[S]", "code: {", "colour: {default: red, ").Replace(partCRD))
		stricter.SetResourceVersion(must(f.crds().Get(t.Context(), stricter.GetName(), get)).GetResourceVersion())
		must(f.crds().Update(t.Context(), stricter, update))
		equal(t, "spec", must(f.parts().Get(t.Context(), "a", get)).Object["spec"], part("size: M, count: 1, colour: red").Object["spec"])
		check(edit(`{"count":2}`))
		invalid(t, edit(`{"size":"L"}`), "spec.size")
	})
}

func TestASchemaThatCannotBeUsedIsNamed(t *testing.T) {
	serve(t, holding(strings.Replace(partCRD, "port: {", "port: {$ref: '#/a', ", 1)), func(t *testing.T, f *fixture) {
		if _, err := f.parts().Create(t.Context(), part("size: S"), create); err == nil || !strings.Contains(err.Error(), "Part.example.com cannot be used: $ref") {
			t.Errorf("got %v", err)
		}
	})
}

type warnings []string

func (w *warnings) HandleWarningHeader(_ int, _, text string) { *w = append(*w, text) }

func TestAnUnknownFieldIsAWarningOrAnErrorAsTheRequestAsks(t *testing.T) {
	serve(t, holding(partCRD), func(t *testing.T, f *fixture) {
		var warned warnings
		cfg := f.Config()
		cfg.WarningHandler = &warned
		client := dynamic.NewForConfigOrDie(cfg)
		for plural, obj := range map[string]*unstructured.Unstructured{
			"parts": part("size: S, unknown: {}"),
			"pods":  object("{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {unknown: 1}}"),
		} {
			objects := client.Resource(obj.GroupVersionKind().GroupVersion().WithResource(plural)).Namespace(ns)
			warned = nil
			refused(t, 400, errOf(objects.Create(t.Context(), obj, metav1.CreateOptions{FieldValidation: "Strict"})))
			must(objects.Create(t.Context(), obj, create))
			edit := []byte(`{"metadata":{"other":1}}`)
			refused(t, 422, errOf(objects.Patch(t.Context(), "a", types.MergePatchType, edit, metav1.PatchOptions{FieldValidation: "Strict"})))
			must(objects.Patch(t.Context(), "a", types.MergePatchType, edit, metav1.PatchOptions{FieldValidation: "Ignore"}))
			must(objects.Patch(t.Context(), "a", types.MergePatchType, edit, patch))
			equal(t, "warnings", warned, warnings{`unknown field "spec.unknown"`, `unknown field "metadata.other"`})
		}
	})
}
