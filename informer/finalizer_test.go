package informer_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
)

func TestAFinalizerComesBeforeTheWorkAndGoesAfterTheCleanUp(t *testing.T) {
	inEachMode(t, func(w *world) {
		maps := watch(w, filter{})
		live := func() configMap { return must(maps.GetLive(w.Context(), key("a"))) }
		var calls journal
		failures := 2
		finalizer := informer.Finalizer[configMap]{
			Name: "example.com/ours",
			Work: func(context.Context, configMap) error {
				calls.add("work %v", live().Finalizers)
				return nil
			},
			CleanUp: func(ctx context.Context, cm configMap) error {
				calls.add("clean up %v", live().Finalizers)
				if failures--; failures >= 0 {
					return errors.New("not yet")
				}
				return errorOf(maps.Modify(ctx, cm, setValue("cleaned")))
			},
		}
		q := queue.New("q", queue.WithReconciler(func(ctx context.Context, k types.NamespacedName) error {
			cm, err := maps.Get(k)
			return errors.Join(err, maps.Finalize(ctx, cm, finalizer))
		}))
		maps.AddEventHandler(handler.ObjectHandler(q.AddObject))
		w.start(q)

		lift := w.Fail(informertest.Fault{Verb: "patch"})
		cm := newMap("a", "1")
		cm.Finalizers = []string{"example.com/theirs"}
		must(maps.Create(w.Context(), cm))
		time.Sleep(time.Second)
		w.equal(len(calls.take()), 0)
		lift()
		time.Sleep(time.Minute)
		const both = "[example.com/theirs example.com/ours]"
		w.equal(calls.take()[0], "work "+both)

		w.remove("a")
		time.Sleep(time.Minute)
		w.equal(calls.take(), []string{"clean up " + both, "clean up " + both, "clean up " + both})
		w.equal(live().Finalizers, []string{"example.com/theirs"})
	})
}

func TestCleanUpWaitsUntilTheTasksOfWorkHaveReturned(t *testing.T) {
	inOneMode(t, func(w *world) {
		var calls journal
		task := func(name string, work func(context.Context)) func(context.Context, configMap) error {
			return func(ctx context.Context, cm configMap) error {
				return errorOf(queue.Task(ctx, "cloud", cm.UID, func(ctx context.Context) (bool, error) {
					calls.add("%s begins", name)
					work(ctx)
					time.Sleep(time.Minute)
					calls.add("%s ends", name)
					return true, nil
				}))
			}
		}
		finalizer := informer.Finalizer[configMap]{
			Name: "example.com/ours", Work: task("backup", func(ctx context.Context) { <-ctx.Done() }), CleanUp: task("purge", func(context.Context) {}),
		}
		c := control(w, func(ctx context.Context, c *controller, k types.NamespacedName) error {
			return c.maps.Finalize(ctx, must(c.maps.Get(k)), finalizer)
		})
		w.put("a", "1")
		w.start(c)
		w.remove("a")
		time.Sleep(time.Second)
		w.equal(c.Snapshot(1).Keys[0].Wait.Reason, "TaskStopping")
		time.Sleep(3 * time.Minute)
		w.equal(calls.take(), []string{"backup begins", "backup ends", "purge begins", "purge ends"})
		w.equal([]any{show(c.maps.Get(key("a"))), len(c.Snapshot(1).Keys)}, []any{"absent", 0})
	})
}

func TestAnObjectThatTakesTheNameDuringACleanUpKeepsItsFinalizer(t *testing.T) {
	withWriter(t, func(w *world, maps *informer.Writer[configMap]) {
		ctx := w.Context()
		create := func() {
			cm := newMap("a", "1")
			cm.Finalizers = []string{"example.com/f"}
			must(w.kube.CoreV1().ConfigMaps("ns").Create(ctx, cm, metav1.CreateOptions{}))
		}
		create()
		w.remove("a")
		w.ok(maps.Finalize(ctx, must(maps.GetLive(ctx, key("a"))), informer.Finalizer[configMap]{
			Name: "example.com/f",
			Work: func(context.Context, configMap) error { return errors.New("the object is being deleted") },
			CleanUp: func(context.Context, configMap) error {
				w.put("a", "no finalizer, so it goes")
				create()
				return nil
			},
		}))
		w.equal(must(maps.GetLive(ctx, key("a"))).Finalizers, []string{"example.com/f"})
	})
}

func TestAnIncompleteFinalizerIsRefused(t *testing.T) {
	withWriter(t, func(w *world, maps *informer.Writer[configMap]) {
		none := func(context.Context, configMap) error { return nil }
		w.says(maps.Finalize(w.Context(), nil, informer.Finalizer[configMap]{Name: "example.com/f", Work: none}), "CleanUp")
		w.says(maps.Finalize(w.Context(), nil, informer.Finalizer[configMap]{Name: "f f", Work: none, CleanUp: none}), "example.com/name")
	})
}

func TestACustomObjectsFinalizerNeedsNoPath(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.install(true)
		all, ctx := informer.NewWriter[*Widget](w.client), w.Context()
		none := func(context.Context, *Widget) error { return nil }
		widget := must(all.Create(ctx, &Widget{ObjectMeta: newMap("a", "").ObjectMeta}))
		w.ok(all.Finalize(ctx, widget, informer.Finalizer[*Widget]{Name: "finalizers.example.com", Work: none, CleanUp: none}))
		w.equal(must(all.GetLive(ctx, key("a"))).Finalizers, []string{"finalizers.example.com"})
	})
}

func TestFinalizeAddsNoFinalizerThatCouldBeStranded(t *testing.T) {
	type podFilter = informer.Filter[*corev1.Pod]
	inOneMode(t, func(w *world) {
		w.reconnect(informer.WithNamespaces("ns"))
		var calls journal
		note := func(call string) func(context.Context, *corev1.Pod) error {
			return func(context.Context, *corev1.Pod) error {
				calls.add("%s", call)
				return nil
			}
		}
		f := informer.Finalizer[*corev1.Pod]{Name: "example.com/f", Work: note("work"), CleanUp: note("clean up")}
		for i, c := range []struct {
			filter  podFilter
			refusal string
		}{
			{podFilter{LabelSelector: "k=x"}, "LabelSelector"},
			{podFilter{ObjectFilter: func(*corev1.Pod) bool { return true }}, "ObjectFilter"},
			{podFilter{Namespaces: informer.SelectNamespaces(w.client, enrolled)}, "SelectNamespaces"},
			{podFilter{FieldSelector: "status.phase=Running"}, "FieldSelector"},
			{podFilter{FieldSelector: "spec.nodeName="}, "FieldSelector"},
			{podFilter{Namespaces: informer.NewNamespaces("ns")}, "use WithNamespaces"},
			{podFilter{Namespaces: informer.SelectNamespaces(w.client, nil)}, ""},
			{podFilter{FieldSelector: "spec.nodeName=here,metadata.name=a", Namespace: "ns"}, ""},
		} {
			pods, ctx := watch(w, c.filter), w.Context()
			pod := must(pods.Create(ctx, &corev1.Pod{ObjectMeta: newMap(fmt.Sprint("p", i), "").ObjectMeta}))
			handedOver := f
			if c.refusal != "" {
				w.says(pods.Finalize(ctx, pod, f), "stranded", c.refusal, "test the label")
				handedOver.HandedOver = true
			}
			w.ok(pods.Finalize(ctx, pod, handedOver))
			w.ok(pods.Delete(ctx, pod))
			w.ok(pods.Finalize(ctx, must(pods.GetLive(ctx, key(pod.Name))), f))
			w.equal([]any{calls.take(), must(pods.GetLive(ctx, key(pod.Name))) == nil}, []any{[]string{"work", "clean up"}, true})
		}
	})
}
