package informer_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/informer"
)

func TestModifySendsOnePatchOrNothing(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "1")
		maps := watch(w, filter{})
		w.start()
		w.requests.take()
		cm := must(maps.Get(key("a")))

		w.equal(show(maps.Modify(w.Context(), cm, setValue("1"))), "a=1")
		w.equal(show(maps.Modify(w.Context(), cm, setValue(`"}`))), `a="}`)
		w.equal(w.requests.take(), []string{"PATCH /api/v1/namespaces/ns/configmaps/a?fieldValidation=Strict"})
		w.equal(show(cm, nil), "a=1")
		w.conflict(errorOf(maps.Modify(w.Context(), cm, setValue("3"))))
	})
}

func TestModifyKeepsFieldsThatTheGoTypeLacks(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.install(true)
		w.putWidget("a", "{size: 1, extra: kept, parts: [{name: p, extra: P}, {name: q, extra: Q}]}")
		all := watch(w, informer.Filter[*Widget]{})
		w.start()
		ctx, stale := w.Context(), must(all.Get(key("a")))

		x := must(all.Modify(ctx, stale, func(x *Widget) {
			x.Spec.Size = 1<<53 + 1
			x.Spec.Parts = []Part{{"q", 2}, {"new", 0}, {"p", 0}}
		}))
		x = must(all.ModifyStatus(ctx, x, func(x *Widget) { x.Status.Note = "noted" }))
		live := must(w.dynamic.Resource(widgets).Namespace("ns").Get(ctx, "a", metav1.GetOptions{}))
		want := parse(`{kind: K, status: {note: noted}, spec: {size: 9007199254740993, extra: kept,
			parts: [{name: q, count: 2, extra: Q}, {name: new}, {name: p, extra: P}]}}`)
		w.equal([]any{live.Object["spec"], live.Object["status"]}, []any{want.Object["spec"], want.Object["status"]})

		w.TakeWrites()
		rename := func(x *Widget) { x.Spec.Parts[0].Name = "renamed" }
		w.says(errorOf(all.Modify(ctx, x, rename)), "spec.parts[0] has fields that the Go type does not know")
		w.conflict(errorOf(all.Modify(ctx, stale, rename)))
		w.equal(len(w.TakeWrites()), 0)
	})
}

func TestATrimmedObjectIsNeverWrittenBack(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "1")
		maps := watch(w, filter{Transform: func(cm configMap) configMap { cm.Data = nil; return cm }})
		w.start()
		ctx, trimmed := w.Context(), must(maps.Get(key("a")))
		writer := informer.NewWriter[configMap](w.client)

		w.says(errorOf(writer.Update(ctx, trimmed)), "use Modify")
		w.says(errorOf(writer.UpdateStatus(ctx, trimmed)), "use Modify")
		appendTo := func(cm configMap) { cm.Data["v"] += "+" }
		w.equal(show(writer.Modify(ctx, trimmed, appendTo)), "a=1+")
		w.equal(show(maps.Get(key("a"))), "a=")
		w.conflict(errorOf(writer.Modify(ctx, trimmed, appendTo)))
	})
}

func TestModifyWorksOnMetadataAlone(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "1")
		metadata := informer.NewMetadata(w.client, configMaps, informer.Filter[*metav1.PartialObjectMetadata]{}, w.opts...)
		w.start()
		defer w.HoldWatches()()
		must(metadata.Modify(w.Context(), must(metadata.Get(key("a"))), func(m *metav1.PartialObjectMetadata) {
			m.Labels = map[string]string{"k": "x"}
		}))
		w.equal(must(metadata.Get(key("a"))).Labels["k"], "x")
		w.equal(show(informer.NewWriter[configMap](w.client).GetLive(w.Context(), key("a"))), "a=1")
	})
}

func TestModifyTellsAnOmittedZeroFromAnUnknownField(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.install(true)
		writer := informer.NewWriter[*Widget](w.client)
		replace := func(part string) error {
			w.putWidget("a", "{parts: ["+part+"]}")
			return errorOf(writer.Modify(w.Context(), must(writer.GetLive(w.Context(), key("a"))), func(x *Widget) {
				x.Spec.Parts = []Part{{Name: "other"}}
			}))
		}
		w.ok(replace("{name: p, count: 0}"))
		w.says(replace("{name: p, count: 0, extra: false}"), "does not know")
	})
}
