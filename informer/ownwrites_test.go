package informer_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

func TestWritesShowAtOnceAndTheWatchRepeatsNothing(t *testing.T) {
	inEachMode(t, func(w *world) {
		ctx := w.Context()
		maps, selected := watch(w, filter{}), watch(w, filter{LabelSelector: "k=x"})
		writer := informer.NewWriter[configMap](w.client)
		events := record(maps)
		w.start()
		release := w.HoldWatches()
		check := func(inAll, inSelected string) {
			w.Helper()
			w.equal([]string{show(maps.Get(key("a"))), show(selected.Get(key("a")))}, []string{inAll, inSelected})
		}

		cm := must(writer.Create(ctx, newMap("a", "1", "k=x")))
		check("a=1", "a=1")
		must(writer.Modify(ctx, cm, func(cm configMap) { cm.Labels = nil }))
		check("a=1", "absent")
		cm = must(writer.Update(ctx, newMap("a", "2", "k=x")))
		check("a=2", "a=2")
		must(writer.Modify(ctx, cm, setValue("3"), informer.DryRun()))
		w.ok(writer.Delete(ctx, cm, informer.DryRun()))
		check("a=2", "a=2")
		w.ok(writer.Delete(ctx, newMap("a", "")))
		check("absent", "absent")

		release()
		w.expect(events, "add a=1", "update a=1", "update a=2", "delete a=2 Gone")
		check("absent", "absent")
		w.equal(maps.Retained().Marks, 0)
	})
}

func TestRemovingTheLastFinalizerShowsAsADelete(t *testing.T) {
	inEachMode(t, func(w *world) {
		maps := watch(w, filter{})
		w.start()
		defer w.HoldWatches()()
		cm := newMap("a", "1")
		cm.Finalizers = []string{"example.com/f"}
		w.ok(maps.Delete(w.Context(), must(maps.Create(w.Context(), cm))))
		cm = must(maps.Get(key("a")))
		w.equal(cm.DeletionTimestamp != nil, true)
		must(maps.Modify(w.Context(), cm, func(cm configMap) { cm.Finalizers = nil }))
		w.equal(show(maps.Get(key("a"))), "absent")
	})
}

func TestALaggingWatchDoesNotReviveWhatWeDeleted(t *testing.T) {
	inEachMode(t, func(w *world) {
		cm := w.put("a", "1", "k=x")
		all, selected := watch(w, filter{}), watch(w, filter{LabelSelector: "k=x"})
		journals := []*journal{record(all), record(selected)}
		w.start()
		release := w.HoldWatches()
		w.put("a", "2")
		w.put("a", "3", "k=x")
		w.ok(all.Delete(w.Context(), cm))
		w.put("a", "successor", "k=x")
		release()
		for _, events := range journals {
			w.expect(events, "add a=1", "delete a=1 Gone", "add a=successor")
		}
	})
}

func TestAWriteIsJudgedAgainstAFieldSelector(t *testing.T) {
	inEachMode(t, func(w *world) {
		pods := watch(w, informer.Filter[*corev1.Pod]{FieldSelector: "spec.nodeName=here"})
		w.start()
		defer w.HoldWatches()()
		for _, node := range []string{"here", "there", ""} {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "on" + node}, Spec: corev1.PodSpec{NodeName: node}}
			must(pods.Create(w.Context(), pod))
			w.equal(must(pods.Get(key(pod.Name))) != nil, node == "here")
		}
	})
}

func TestALateResponseDoesNotUndoALaterDelete(t *testing.T) {
	inEachMode(t, func(w *world) {
		maps := watch(w, filter{})
		events := record(maps)
		w.start()
		w.setIntercept(func(_ *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			defer synctest.Wait()
			defer w.remove("a")
			return send()
		})
		must(maps.Create(w.Context(), newMap("a", "1")))
		w.equal(show(maps.Get(key("a"))), "absent")
		w.expect(events, "add a=1", "delete a=1 Gone")
	})
}

func TestAListOlderThanOurWritesDoesNotUndoThem(t *testing.T) {
	inEachMode(t, func(w *world) {
		changed, deleted := w.put("changed", "1"), w.put("deleted", "1")
		maps := watch(w, filter{})
		events := record(maps)
		w.start()
		events.take()

		gate := make(chan struct{})
		w.setIntercept(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			resp, err := send()
			if req.Method == http.MethodGet && resp.StatusCode == http.StatusOK {
				<-gate
			}
			return resp, err
		})
		w.ExpireWatches()
		time.Sleep(time.Second)
		defer w.HoldWatches()()
		must(maps.Create(w.Context(), newMap("created", "2")))
		must(maps.Modify(w.Context(), changed, setValue("2")))
		w.ok(maps.Delete(w.Context(), deleted))
		close(gate)
		w.expect(events, "add created=2", "update changed=2", "delete deleted=1 Gone")
	})
}

func TestTheWriteThatRevealsARestoreShowsAtOnce(t *testing.T) {
	inEachMode(t, func(w *world) {
		for n := range 20 {
			w.put("lost", fmt.Sprint(n))
		}
		maps := watch(w, filter{})
		w.start()
		w.restore(newMap("kept", "1"))
		must(maps.Create(w.Context(), newMap("new", "1")))
		w.equal(show(maps.Get(key("new"))), "new=1")
		time.Sleep(time.Second)
		w.equal(showAll(maps.List("", nil)), "kept=1 new=1")
	})
}

func TestAReconcilerSeesTheChildThatItHasJustCreated(t *testing.T) {
	inEachMode(t, func(w *world) {
		maps := watch(w, filter{})
		q := queue.New("q", queue.WithReconciler(func(ctx context.Context, parent string) error {
			children, err := maps.List(parent, nil)
			if err == nil && len(children) == 0 {
				_, err = maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: parent, GenerateName: "child-"}})
			}
			return err
		}))
		w.start(q)
		defer w.HoldWatches()()
		for range 3 {
			q.Add("one")
			q.Add("two")
			synctest.Wait()
		}
		w.equal(len(w.TakeWrites()), 2)
	})
}

func TestWritingTheErrorToTheObjectDoesNotCutTheBackoffShort(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "0")
		maps := watch(w, filter{})
		var runs journal
		q := queue.New("q", queue.WithReconciler(func(ctx context.Context, k types.NamespacedName) error {
			cm, err := maps.Get(k)
			if runs.add("%s", show(cm, err)); cm == nil {
				return err
			}
			_, err = maps.Modify(ctx, cm, setValue(cm.Data["v"]+"!"))
			return errors.Join(err, errors.New("still failing"))
		}))
		maps.AddEventHandler(handler.ObjectHandler(q.AddObject))
		w.launch(q)
		time.Sleep(10 * time.Second)
		w.equal(len(runs.take()), 11)

		w.put("a", "edited")
		synctest.Wait()
		w.equal(runs.take(), []string{"a=edited"})

		// A delete that only a relist finds must not pass for the last write.
		release := w.HoldWatches()
		w.remove("a")
		w.ExpireWatches()
		release()
		time.Sleep(time.Second)
		w.equal(strings.Join(runs.take(), " "), "absent")
	})
}

// repairedMeanwhile runs a key that fails for good on the value "bad". Before it
// does, delay is called, someone else repairs the object, and the run writes on top
// of that. It returns the values that the runs saw.
func repairedMeanwhile(w *world, maps *informer.Informer[configMap], delay func()) (*queue.Queue[types.NamespacedName], *journal) {
	runs := new(journal)
	return queue.New("q", queue.WithReconciler(func(ctx context.Context, k types.NamespacedName) error {
		cm := must(maps.Get(k))
		if k != key("a") {
			return nil
		}
		if runs.add("%s", cm.Data["v"]); cm.Data["v"] != "bad" {
			return nil
		}
		delay()
		repaired := w.put("a", "good")
		time.Sleep(time.Millisecond)
		must(maps.Modify(ctx, repaired, func(cm configMap) { cm.Data["error"] = "bad value" }))
		return queue.Permanent(errors.New("bad value"))
	})), runs
}

func TestOurWriteDoesNotHideAChangeThatTheWatchHasYetToDeliver(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "bad")
		maps := watch(w, filter{})
		q, runs := repairedMeanwhile(w, maps, func() { w.HoldWatches() })
		maps.AddEventHandler(handler.ObjectHandler(q.AddObject))
		w.launch(q)
		time.Sleep(time.Second)
		w.expect(runs, "bad", "good")
	})
}

func TestOurWriteDoesNotHideAChangeThatIsMergedWithIt(t *testing.T) {
	t.Parallel()
	for name, adapter := range adapters {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w, gate := newWorld(t, ""), make(chan struct{})
				w.put("a", "bad")
				maps := watch(w, filter{})
				q, runs := repairedMeanwhile(w, maps, func() {
					for n := range 1100 {
						w.put("busy", fmt.Sprint(n))
					}
				})
				maps.AddEventHandler(handler.Filtered(func(cm configMap) bool {
					if cm.Name == "busy" {
						<-gate
					}
					return true
				}, adapter(q)))
				w.launch(q)
				time.Sleep(time.Second)
				close(gate)
				w.expect(runs, "bad", "good")
			})
		})
	}
}

func TestDeletingWithAnotherObjectsUIDChangesNoCache(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("taken/a", "1", "k=x")
		source := w.put("a", "1", "k=x")
		maps := watch(w, filter{LabelSelector: "k=x"})
		w.start()
		for _, namespace := range []string{"taken", "empty"} {
			copied := source.DeepCopy()
			copied.Namespace = namespace
			w.ok(maps.Delete(w.Context(), copied))
		}
		w.put("a", "2", "k=x")
		w.quiet()
		w.equal(showAll(maps.List("", nil)), "a=2 taken/a=1")
	})
}

func TestAConflictThatTheClientFindsIsRetriedQuietly(t *testing.T) {
	inOneMode(t, func(w *world) {
		replaced := w.put("a", "0")
		w.remove("a")
		w.put("a", "1")
		c := control(w, func(ctx context.Context, c *controller, _ types.NamespacedName) error {
			return errorOf(c.maps.Patch(ctx, replaced, types.MergePatchType, []byte(`{"data":{"v":"2"}}`)))
		})
		w.launch(c)
		w.expectRuns(c, 100*time.Millisecond, 3, 6)
		w.says(c.Snapshot(1).Keys[0].LastError, "another object has taken its name")
		w.equal(w.log.text(), "")
	})
}
