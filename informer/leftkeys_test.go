package informer_test

import (
	"context"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

// These tests show that the keys of deleted objects do not pile up.

func TestFetchingItsOwnObjectLeavesNoKeyOnceThatIsGone(t *testing.T) {
	inOneMode(t, func(w *world) {
		secrets := informer.New[*corev1.Secret](w.client)
		c := control(w, func(ctx context.Context, c *controller, key types.NamespacedName) error {
			if key.Name == "waits" { // An absent Secret of the same name is not its own object.
				must(secrets.Fetch(ctx, key))
			}
			return errorOf(c.maps.Fetch(ctx, key))
		})
		w.put("waits", "1")
		w.start(c)
		comeAndGo(w, 1000)
		w.ok(c.WaitIdle(w.Context()))
		c.Add(key("brief1")) // as when its children are deleted after it
		w.ok(c.WaitIdle(w.Context()))
		time.Sleep(time.Second)
		w.equal(c.Snapshot(10).Keys, []queue.KeyStatus{{Key: "ns/waits", State: queue.Idle, Dependencies: 2, Fetched: []queue.Dependency{
			{Name: "Secret ns/waits", Absent: true}, {Name: "ConfigMap ns/waits"},
		}}})
	})
}

func TestKeysThatGiveUpOnceTheirObjectsAreGoneAreForgotten(t *testing.T) {
	for name, secretChanges := range map[string]bool{"quiet Secret": false, "busy Secret": true} {
		t.Run(name, func(t *testing.T) {
			inOneMode(t, func(w *world) {
				secrets := informer.New[*corev1.Secret](w.client)
				c := control(w, func(ctx context.Context, c *controller, own types.NamespacedName) error {
					if must(c.maps.Get(own)) == nil {
						return queue.Permanent(errors.New("it is gone"))
					}
					return errorOf(secrets.Fetch(ctx, key("shared")))
				})
				w.put("a", "1")
				w.start(c)
				time.Sleep(time.Second)
				w.remove("a")
				for range 5 {
					time.Sleep(5 * time.Minute)
					if secretChanges {
						w.ok(secrets.Delete(w.Context(), must(secrets.Create(w.Context(), &corev1.Secret{ObjectMeta: newMap("shared", "").ObjectMeta}))))
					}
				}
				w.equal(len(c.Snapshot(10).Keys), 0)
			})
		})
	}
}

func TestStandbyForgetsOldKeysAndStillRunsAllThatAFreshStartWould(t *testing.T) {
	t.Parallel()
	inOneMode(t, func(w *world) {
		var ran journal
		q := queue.New("standby", queue.WithReconciler(func(_ context.Context, key types.NamespacedName) error {
			ran.add("%s", key.Name)
			return nil
		}))
		maps := watch(w, filter{})
		maps.AddEventHandler(handler.Filtered(func(configMap) bool { return true }, handler.ObjectHandler(q.AddObject)))
		maps.AddEventHandler(handler.Map(q, func(cm configMap) []types.NamespacedName { return []types.NamespacedName{key("user-of-" + cm.Name)} }))
		maps.AddEventHandler(handler.Owner(q, schema.GroupKind{Kind: "Site"}))
		maps.AddEventHandler(handler.Events(func(e handler.Event[configMap]) {
			if e.Type == handler.Deleted && e.Old.Name == "brief0" {
				q.AddFor(key("asked-for-by-hand"), e.Old)
			}
		}))
		live := newMap("live", "1")
		live.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Site", Name: "owner", UID: "1"}}
		must(w.kube.CoreV1().ConfigMaps("ns").Create(w.Context(), live, metav1.CreateOptions{}))
		w.put("recent", "1")
		w.start()

		comeAndGo(w, 5000)
		w.quiet()
		q.Add(key("brief1"))
		q.AddAfter(key("brief2"), time.Hour)
		time.Sleep(55 * time.Minute)
		w.remove("recent")
		time.Sleep(5 * time.Minute)
		w.equal(q.Len(), 5)

		go q.Run(w.Context()) //nolint:errcheck // The runs are checked.
		w.expectAnyOrder(&ran, "asked-for-by-hand", "brief1", "brief2", "live", "owner", "recent", "user-of-live", "user-of-recent")
		w.equal(q.HasSynced(), true)
	})
}

func TestStandbyForgetsKeysWhoseObjectTwoHandlersHadAtOnce(t *testing.T) {
	inEachMode(t, func(w *world) {
		q := queue.New("standby", queue.WithReconciler(func(context.Context, types.NamespacedName) error { return nil }))
		maps := watch(w, filter{})
		for range 2 {
			maps.AddEventHandler(handler.ObjectHandler(func(cm configMap) {
				time.Sleep(time.Millisecond)
				q.AddObject(cm)
			}))
		}
		w.start()
		comeAndGo(w, 20)
		time.Sleep(time.Hour)
		w.equal(q.Len(), 0)
	})
}

// partialHandlers are the ways to give a queue only the ConfigMaps that keep accepts.
var partialHandlers = map[string]func(*queue.Queue[types.NamespacedName], func(configMap) bool) cache.ResourceEventHandler{
	"Filtered": func(q *queue.Queue[types.NamespacedName], keep func(configMap) bool) cache.ResourceEventHandler {
		return handler.Filtered(keep, handler.ObjectHandler(q.AddObject))
	},
	"condition": func(q *queue.Queue[types.NamespacedName], keep func(configMap) bool) cache.ResourceEventHandler {
		return handler.ObjectHandler(func(cm configMap) {
			if keep(cm) {
				q.AddObject(cm)
			}
		})
	},
}

// withPartialHandlers runs test with each of partialHandlers, on a queue that is given the ConfigMaps whose
// value is "mine". The reconciler fetches the key's own object, and returns ifAbsent if there is none.
func withPartialHandlers(t *testing.T, ifAbsent error, test func(*world, *queue.Queue[types.NamespacedName], *journal)) {
	for name, partial := range partialHandlers {
		t.Run(name, func(t *testing.T) {
			inOneMode(t, func(w *world) {
				maps, runs := watch(w, filter{}), new(journal)
				q := queue.New("partial", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
					cm, err := maps.Fetch(ctx, key)
					if runs.add("%s", show(cm, err)); cm == nil {
						return ifAbsent
					}
					return nil
				}), queue.WithDebounce(time.Millisecond, time.Second)) // One change is then one run.
				maps.AddEventHandler(partial(q, func(cm configMap) bool { return show(cm, nil) == cm.Name+"=mine" }))
				w.put("a", "mine")
				w.start(q)
				w.expect(runs, "a=mine")
				test(w, q, runs)
			})
		})
	}
}

func TestFetchOfAnObjectThatAHandlerLeavesOutIsKept(t *testing.T) {
	withPartialHandlers(t, nil, func(w *world, q *queue.Queue[types.NamespacedName], runs *journal) {
		q.Add(key("b"))
		w.expect(runs, "absent")
		time.Sleep(time.Hour)
		w.put("b", "theirs")
		w.expect(runs, "b=theirs")
		w.remove("a")
		w.expect(runs, "absent")
		w.equal(q.Snapshot(10).Keys, []queue.KeyStatus{{Key: "ns/b", State: queue.Idle, Dependencies: 1, Fetched: []queue.Dependency{
			{Name: "ConfigMap ns/b"},
		}}})
	})
}

func TestKeyThatWaitsForItsDeletedObjectIsWokenThoughAHandlerLeavesItOut(t *testing.T) {
	withPartialHandlers(t, queue.Waiting("Missing", ""), func(w *world, _ *queue.Queue[types.NamespacedName], runs *journal) {
		w.remove("a")
		w.expect(runs, "absent")
		w.put("a", "theirs")
		w.expect(runs, "a=theirs")
	})
}

func TestDeletedObjectLeavesNoKeyBehindAHandlerThatLeavesSomeOut(t *testing.T) {
	withPartialHandlers(t, nil, func(w *world, q *queue.Queue[types.NamespacedName], runs *journal) {
		w.remove("a")
		w.expect(runs, "absent")
		for range 5 {
			time.Sleep(9 * time.Minute)
			q.Add(key("a")) // as when its children are deleted after it
			w.expect(runs, "absent")
			w.equal(len(q.Snapshot(10).Keys), 0)
		}

		time.Sleep(time.Hour) // The deletion is forgotten too, so the name is like any other.
		q.Add(key("a"))
		w.expect(runs, "absent")
		w.put("a", "theirs")
		w.expect(runs, "a=theirs")
	})
}

func TestEventOnAnotherKindDoesNotEndTheFetchOfAnAbsentObject(t *testing.T) {
	withPartialHandlers(t, nil, func(w *world, q *queue.Queue[types.NamespacedName], runs *journal) {
		q.AddObject(&corev1.Secret{ObjectMeta: newMap("b", "").ObjectMeta})
		w.expect(runs, "absent")
		w.put("b", "theirs")
		w.expect(runs, "b=theirs")
	})
}

func TestFetchOfAnObjectThatNeverExistedLeavesNoKeyIfEveryObjectIsQueued(t *testing.T) {
	inOneMode(t, func(w *world) {
		maps := watch(w, filter{})
		q := queue.New("all", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
			return errorOf(maps.Fetch(ctx, key))
		}))
		maps.AddEventHandler(handler.ObjectHandler(q.AddObject))
		w.put("a", "1")
		w.start(q)
		q.Add(key("b"))
		w.quiet()
		w.equal(len(q.Search("ns/b", 10).Keys), 0)
	})
}

func TestGiveUpHookThatFetchesADeletedObjectLeavesNoKey(t *testing.T) {
	inOneMode(t, func(w *world) {
		maps := watch(w, filter{})
		q := queue.New("hook", queue.WithReconciler(func(context.Context, types.NamespacedName) error {
			return queue.Permanent(errors.New("failed"))
		}), queue.WithGiveUp(func(ctx context.Context, key types.NamespacedName, _ error) { must(maps.Fetch(ctx, key)) }))
		maps.AddEventHandler(handler.ObjectHandler(q.AddObject))
		w.put("a", "1")
		w.start(q)
		w.quiet()
		w.remove("a")
		time.Sleep(time.Hour)
		w.equal(len(q.Snapshot(10).Keys), 0)
	})
}
