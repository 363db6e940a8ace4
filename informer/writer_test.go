package informer_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

// withWriter is for tests in which no cache takes part.
func withWriter(t *testing.T, test func(w *world, maps *informer.Writer[configMap])) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "")
		test(w, informer.NewWriter[configMap](w.client))
	})
}

func (w *world) conflict(err error) {
	w.Helper()
	if !apierrors.IsConflict(err) {
		w.Errorf("got %v, want a conflict", err)
	}
}

func TestUpdateReplacesTheVersionThatWasRead(t *testing.T) {
	withWriter(t, func(w *world, maps *informer.Writer[configMap]) {
		w.equal(show(maps.GetLive(w.Context(), key("a"))), "absent")
		given := newMap("a", "1")
		cm := must(maps.Create(w.Context(), given, informer.FieldManager("me")))
		w.equal(given, newMap("a", "1"))
		w.equal(cm.ManagedFields[0].Manager, "me")

		cm.Data["v"] = "2"
		w.equal(show(maps.Update(w.Context(), cm)), "a=2")
		err := errorOf(maps.Update(w.Context(), cm))
		w.conflict(err)
		w.says(err, `updating configmaps "ns/a"`)
	})
}

func TestDeleteSparesAReplacementAndSucceedsIfTheObjectIsGone(t *testing.T) {
	withWriter(t, func(w *world, maps *informer.Writer[configMap]) {
		ctx, old := w.Context(), w.put("a", "1")
		w.remove("a")
		w.ok(maps.Delete(ctx, old))
		stale := w.put("a", "2")
		w.ok(maps.Delete(ctx, old))
		w.ok(maps.Delete(ctx, old, informer.IfUnchanged()))

		current := w.put("a", "3")
		w.conflict(maps.Delete(ctx, stale, informer.IfUnchanged()))
		w.Fail(informertest.Fault{Verb: "delete", Times: 1, Err: apierrors.NewConflict(configMaps.GroupResource(), "a", forbidden)})
		w.conflict(maps.Delete(ctx, current))
		w.equal(show(maps.GetLive(ctx, key("a"))), "a=3")
		w.ok(maps.Delete(ctx, stale, informer.Propagation(metav1.DeletePropagationBackground), informer.GracePeriod(time.Second)))
		w.equal(show(maps.GetLive(ctx, key("a"))), "absent")
	})
}

func TestAMissingResourceIsNeverAMissingObject(t *testing.T) {
	withWriter(t, func(w *world, _ *informer.Writer[configMap]) {
		ctx, writer := w.Context(), informer.NewWriter[*Widget](w.client)
		for _, call := range []func(*Widget) error{
			func(x *Widget) error { return writer.Delete(ctx, x) },
			func(x *Widget) error { return errorOf(writer.GetLive(ctx, key("a"))) },
			func(x *Widget) error { return errorOf(writer.UpdateStatus(ctx, x)) },
		} {
			w.install(true)
			x := must(writer.Create(ctx, &Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "a"}}))
			w.uninstall()
			w.notServed(call(x)) // known from discovery
			w.notServed(call(x))
		}
	})
}

func TestPatchIsConditionalOnlyOnRequest(t *testing.T) {
	withWriter(t, func(w *world, maps *informer.Writer[configMap]) {
		for pt, patch := range map[types.PatchType]string{
			types.MergePatchType:          `{"data":{"v":"patched"}}`,
			types.StrategicMergePatchType: `{"data":{"v":"patched"}}`,
			types.JSONPatchType:           `[{"op":"add","path":"/data/v","value":"patched"}]`,
		} {
			stale, current := w.put("a", "1"), w.put("a", "2")
			w.conflict(errorOf(maps.Patch(w.Context(), stale, pt, []byte(patch), informer.IfUnchanged())))
			w.equal(show(maps.Patch(w.Context(), current, pt, []byte(patch), informer.IfUnchanged())), "a=patched")
			w.put("a", "3")
			w.equal(show(maps.Patch(w.Context(), stale, pt, []byte(patch))), "a=patched")
		}
	})
}

func TestApplyTakesAFieldOnlyByForce(t *testing.T) {
	withWriter(t, func(w *world, maps *informer.Writer[configMap]) {
		config := applycorev1.ConfigMap("a", "ns").WithData(map[string]string{"v": "mine"})
		w.put("a", "theirs")
		w.conflict(errorOf(maps.Apply(w.Context(), config, "me")))
		w.equal(show(maps.Apply(w.Context(), config, "me", informer.Force())), "a=mine")
	})
}

func TestAnUnstructuredWriterGoesByEachObjectsKind(t *testing.T) {
	withWriter(t, func(w *world, _ *informer.Writer[configMap]) {
		writer := informer.NewWriter[*unstructured.Unstructured](w.client)
		must(writer.Create(w.Context(), parse(`{apiVersion: v1, kind: Secret, metadata: {namespace: ns, name: s}}`)))
		node := must(writer.Apply(w.Context(), parse(`{apiVersion: v1, kind: Node, metadata: {name: n1}}`), "me"))
		w.ok(writer.Delete(w.Context(), node))
		w.equal(w.TakeWrites(), []string{"create secrets ns/s", "patch nodes n1", "delete nodes n1"})

		secrets := informer.NewDynamicWriter(w.client, corev1.SchemeGroupVersion.WithResource("secrets"))
		w.equal(must(secrets.GetLive(w.Context(), key("s"))).GetKind(), "Secret")
	})
}

func TestAMistakenWriteIsRefusedBeforeItIsSent(t *testing.T) {
	withWriter(t, func(w *world, maps *informer.Writer[configMap]) {
		ctx, cm := w.Context(), newMap("a", "1")
		dynamic := informer.NewWriter[*unstructured.Unstructured](w.client)
		metadata := informer.NewMetadata(w.client, configMaps, informer.Filter[*metav1.PartialObjectMetadata]{})
		for want, err := range map[string]error{
			"the object is nil":           maps.Delete(ctx, nil),
			"needs a namespace":           errorOf(maps.Create(ctx, new(corev1.ConfigMap))),
			"name may not be empty":       maps.Delete(ctx, newMap("", "")),
			"may not contain '/'":         maps.Delete(ctx, newMap("ns/../secrets/a", "")),
			"Force does not apply":        errorOf(maps.Create(ctx, cm, informer.Force())),
			"Subresource does not apply":  maps.Delete(ctx, cm, informer.Subresource("status")),
			"would claim its zero values": errorOf(maps.Apply(ctx, cm, "me")),
			"needs one field manager":     errorOf(maps.Apply(ctx, applycorev1.ConfigMap("a", "ns"), "")),
			"is a v1 Secret, not a v1":    errorOf(maps.Apply(ctx, applycorev1.Secret("a", "ns"), "me")),
			"needs an apiVersion, a kind": errorOf(maps.Apply(ctx, nil, "me")),
			"serves every kind":           errorOf(dynamic.GetLive(ctx, key("a"))),
			"not a whole object":          errorOf(metadata.Update(ctx, &metav1.PartialObjectMetadata{ObjectMeta: cm.ObjectMeta})),
			"namespace cannot be changed": errorOf(maps.Modify(ctx, cm, func(cm configMap) { cm.Name = "b" })),
			"not a well-formed object":    errorOf(maps.Patch(ctx, w.put("b", ""), types.MergePatchType, []byte("["), informer.IfUnchanged())),
		} {
			w.says(err, want)
		}
		w.equal(w.TakeWrites(), []string{"update configmaps ns/b: 404", "create configmaps ns/b"})
	})
}

func TestNoVerbosityLogsAnObjectsContents(t *testing.T) {
	withWriter(t, func(w *world, maps *informer.Writer[configMap]) {
		logger := textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(&w.log), textlogger.Verbosity(10)))
		ctx := klog.NewContext(w.Context(), logger)
		must(maps.Modify(ctx, must(maps.Create(ctx, newMap("a", "1"))), setValue("hunter2")))
		lines := w.log.take() // Each write has a line of its own.
		w.equal([]any{len(lines), strings.Contains(strings.Join(lines, ""), "hunter2")}, []any{2, false})
	})
}
