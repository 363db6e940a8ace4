package informer_test

import (
	"os"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/reconq/reconq/informer"
)

func TestNoVerbTakesWhatTheServerRewritesForALoss(t *testing.T) {
	for _, form := range []string{"typed", "unstructured"} {
		t.Run(form, func(t *testing.T) {
			r := anyMode(t)
			text := strings.ReplaceAll(string(must(os.ReadFile("testdata/rewritten.yaml"))(t)), "NAME", r.namespace)
			var manifests []*unstructured.Unstructured
			check(t, yaml.Unmarshal([]byte(text), &manifests))
			for _, manifest := range manifests {
				var obj informer.Object = manifest.DeepCopy()
				if form == "typed" {
					obj = must(scheme.Scheme.New(manifest.GroupVersionKind()))(t).(informer.Object)
					check(t, runtime.DefaultUnstructuredConverter.FromUnstructured(must(runtime.DefaultUnstructuredConverter.ToUnstructured(manifest))(t), obj))
				}
				sendByEachVerb(r, obj, manifest)
			}
		})
	}
}

// sendByEachVerb creates obj, and then sends it again. manifest is the same object as it was written down.
func sendByEachVerb(r *rig, obj informer.Object, manifest *unstructured.Unstructured) {
	if kind := manifest.GetKind(); kind != "Namespace" && kind != "Node" && kind != "SubjectAccessReview" {
		obj.SetNamespace(r.namespace)
		manifest.SetNamespace(r.namespace)
	}
	w := informer.NewFor(r.client, obj, informer.Filter[informer.Object]{})
	stored, err := w.Create(r.ctx, obj)
	if err != nil {
		r.t.Errorf("Create of a %s: %v", manifest.GetKind(), err)
	}
	if err != nil || obj.GetName() == "" {
		return
	}
	obj.SetResourceVersion(stored.GetResourceVersion())
	obj.SetLabels(map[string]string{"updated": "true"})
	for _, sent := range []struct {
		verb string
		err  error
	}{
		{"Update", errorOf(w.Update(r.ctx, obj))},
		{"Patch", errorOf(w.Patch(r.ctx, stored, types.MergePatchType, must(manifest.MarshalJSON())(r.t)))},
		{"Apply", errorOf(w.Apply(r.ctx, manifest, "me", informer.Force()))},
	} {
		// The server itself refuses to take back a default in an immutable field.
		if sent.err != nil && !apierrors.IsInvalid(sent.err) {
			r.t.Errorf("%s of a %s: %v", sent.verb, manifest.GetKind(), sent.err)
		}
	}
}
