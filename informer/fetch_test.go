package informer_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
)

// follow starts a key that calls read in each run, and records what that gives.
func (w *world) follow(read func(context.Context) string) *journal {
	runs := new(journal)
	q := queue.New("q", queue.WithReconciler(func(ctx context.Context, _ string) error {
		runs.add("[%s]", read(ctx))
		return nil
	}))
	q.Add("key")
	w.start(q)
	return runs
}

func TestFetchWakesOnAvailabilityAppearanceChangeAndDeletion(t *testing.T) {
	inEachMode(t, func(w *world) {
		all := watch(w, informer.Filter[*Widget]{}, informer.Optional())
		runs := w.follow(func(ctx context.Context) string { return show(all.Fetch(ctx, key("a"))) })
		time.Sleep(time.Minute)
		w.expect(runs, "[unavailable]")
		w.install(true)
		w.expect(runs, "[absent]")
		w.putWidget("a", "{size: 1}")
		w.expect(runs, "[a=1]")
		w.putWidget("other", "{size: 1}")
		w.offline(func() {})
		w.expect(runs)
		w.putWidget("a", "{size: big}")
		w.expect(runs, "[unavailable]")
		w.putWidget("a", "{size: 2}")
		w.expect(runs, "[a=2]")
		w.ok(all.Delete(w.Context(), must(all.Get(key("a")))))
		w.expect(runs, "[absent]")
	})
}

func TestFetchingManyWakesOnlyForThoseThatMatch(t *testing.T) {
	for _, query := range []string{"k=x", "k in (x,y)", "k", "index"} {
		t.Run(query, func(t *testing.T) {
			inEachMode(t, func(w *world) {
				maps := watch(w, filter{})
				byLabel := informer.NewIndex(maps, func(cm configMap) []string { return []string{cm.Namespace + cm.Labels["k"]} })
				runs := w.follow(func(ctx context.Context) string {
					if query == "index" {
						return showAll(byLabel.Fetch(ctx, "nsx"))
					}
					return showAll(maps.FetchList(ctx, "ns", must(labels.Parse(query))))
				})
				w.put("a", "1")
				w.put("other/a", "1", "k=x")
				w.expect(runs, "[]")
				w.put("a", "2", "j=1", "k=x")
				w.expect(runs, "[a=2]")
				w.put("a", "3", "k=x")
				w.expect(runs, "[a=3]")
				w.put("a", "4")
				w.expect(runs, "[]")
			})
		})
	}
}

func TestSubscriptionsFollowTheLastSuccessAndEndWithTheObject(t *testing.T) {
	inEachMode(t, func(w *world) {
		parents, maps := watch(w, filter{Namespace: "parents"}), watch(w, filter{})
		var runs journal
		q := queue.New("q", queue.WithReconciler(func(ctx context.Context, k types.NamespacedName) error {
			parent, err := parents.Get(k)
			if parent == nil {
				return err
			}
			runs.add("%s", show(maps.Fetch(ctx, key(parent.Data["v"]))))
			if parent.Data["v"] == "bad" {
				return errors.New("failure")
			}
			return nil
		}), queue.WithMaxAttempts(1))
		parents.AddEventHandler(handler.ObjectHandler(q.AddObject))
		w.start(q)
		step := func(name, value string, wantRuns int) {
			w.Helper()
			w.put(name, value)
			synctest.Wait()
			w.equal(len(runs.take()), wantRuns)
		}
		step("parents/p", "a", 1)
		step("parents/p", "b", 1)
		step("a", "1", 0)
		step("parents/p", "bad", 1)
		step("b", "1", 1)
		w.equal(maps.Retained().Topics, 2)

		w.remove("parents/p")
		synctest.Wait()
		w.equal(maps.Retained().Topics, 0)
		w.equal(show(maps.Fetch(w.Context(), key("a"))), "a=1")
		w.equal(maps.Retained().Topics, 0)
	})
}

// BenchmarkWake times a write, the wake-up of the 3 keys that depend on it, and
// their runs. The cost must not grow with the number of other subscriptions.
func BenchmarkWake(b *testing.B) {
	for _, keys := range []int{1000, 100_000} {
		b.Run(fmt.Sprint(keys, " keys with 3 dependencies"), func(b *testing.B) {
			cluster := informertest.NewCluster(b)
			client := cluster.Client()
			maps := informer.New[configMap](client)
			q := queue.New("q", queue.WithReconciler(func(ctx context.Context, n int) error {
				for offset := range 3 {
					must(maps.Fetch(ctx, key(fmt.Sprint("m", (n+offset)%keys))))
				}
				return nil
			}))
			for n := range keys {
				q.Add(n)
			}
			cluster.Run(client, q)
			cluster.Settle()
			cm := must(maps.Create(b.Context(), newMap("m5", "")))
			for n := 0; b.Loop(); n++ {
				cm = must(maps.Modify(b.Context(), cm, setValue(fmt.Sprint(n))))
				if err := q.WaitIdle(b.Context()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestSelectorsThatPrintAlikeEachWakeForTheirOwn(t *testing.T) {
	inEachMode(t, func(w *world) {
		maps := watch(w, filter{})
		sets := []labels.Set{{"env": "prod,tier=db"}, {"env": "prod", "tier": "db"}}
		var runs journal
		q := queue.New("q", queue.WithReconciler(func(ctx context.Context, n int) error {
			runs.add("%d [%s]", n, showAll(maps.FetchList(ctx, "ns", labels.SelectorFromValidatedSet(sets[n]))))
			return nil
		}))
		q.Add(0)
		q.Add(1)
		w.start(q)
		w.put("a", "1", "env=prod", "tier=db")
		w.expect(&runs, "0 []", "1 []", "1 [a=1]")
	})
}

func TestListsBySelectorAgreeWithAScanAsLabelsChange(t *testing.T) {
	t.Parallel()
	inEachMode(t, func(w *world) {
		random := rand.New(rand.NewPCG(1, 2))
		maps := watch(w, filter{})
		w.start()
		for step := range 400 {
			name := fmt.Sprintf("n%d/m%d", random.IntN(2), random.IntN(100))
			w.put(name, fmt.Sprint(step), fmt.Sprint("a=", random.IntN(5)), fmt.Sprint("b", random.IntN(2), "=", random.IntN(3)))
			if step%10 != 0 {
				continue
			}
			w.remove(name)
			w.quiet()
			for _, text := range []string{"a=1", "a in (1,2,1),b0=1", "a!=1,b1=0", "b0", "a=9"} {
				for _, namespace := range []string{"", "n1"} {
					s := must(labels.Parse(text))
					want := slices.DeleteFunc(must(maps.List(namespace, nil)), func(cm configMap) bool { return !s.Matches(labels.Set(cm.Labels)) })
					w.equal(showAll(maps.List(namespace, s)), showAll(want, nil))
				}
			}
		}
	})
}

func TestFetchFailsWhereNoChangeCouldWakeTheKey(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.put("other/a", "1")
		w.reconnect(informer.WithNamespaces("ns"))
		maps, nodes := watch(w, filter{}), watch(w, informer.Filter[*corev1.Node]{})
		w.start()
		ctx := w.Context()
		w.says(errorOf(maps.Fetch(ctx, key("/a"))), "configmaps a is unavailable", "the key names none")
		w.says(errorOf(maps.Fetch(ctx, key("other/a"))), "other/a is unavailable", "WithNamespaces leaves out the namespace other")
		w.says(errorOf(maps.FetchList(ctx, "other", nil)), "WithNamespaces leaves out the namespace other")
		w.equal([]string{show(maps.Fetch(ctx, key("a"))), show(nodes.Fetch(ctx, key("/a"))), show(nodes.Fetch(ctx, key("other/a")))}, []string{"absent", "absent", "absent"})
	})
}

func TestAKeyThatFetchedFromAClientIsWokenWhenThatStops(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.put("a", "1")
		maps := watch(w, filter{})
		byValue := informer.NewIndex(maps, func(cm configMap) []string { return []string{cm.Data["v"]} })
		result, stop := w.launch()
		w.reconnect()
		var runs journal
		q := queue.New("q", queue.WithReconciler(func(ctx context.Context, way string) error {
			switch way {
			case "name":
				runs.add("%s", show(maps.Fetch(ctx, key("a"))))
			case "list":
				runs.add("%s", showAll(maps.FetchList(ctx, "", nil)))
			default:
				runs.add("%s", showAll(byValue.Fetch(ctx, "1")))
			}
			return nil
		}))
		for _, way := range []string{"name", "list", "index"} {
			q.Add(way)
		}
		w.start(q)
		w.expect(&runs, "a=1", "a=1", "a=1")
		stop()
		w.ok(<-result)
		w.expect(&runs, "unavailable", "unavailable", "unavailable")
		w.says(errorOf(maps.Fetch(w.Context(), key("a"))), "the client has stopped")
	})
}
