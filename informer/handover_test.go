package informer_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/queue"
	"github.com/reconq/reconq/queue/lease"
)

// standBy runs the client. refresh then does what a Leader does when it wins, and returns
// once that has ended or is blocked.
func (w *world) standBy() (refresh func() <-chan error) {
	var runners context.Context
	w.start(informer.RunnerFunc(func(ctx context.Context) error {
		runners = ctx
		return nil
	}))
	return func() <-chan error {
		result := make(chan error, 1)
		go func() { result <- run.Refresh(runners) }()
		synctest.Wait()
		return result
	}
}

// stillRefreshing lets time pass, and fails the test if the refresh has ended by then.
func (w *world) stillRefreshing(result <-chan error, d time.Duration) {
	w.Helper()
	select {
	case err := <-result:
		w.Fatalf("the refresh ended early, with %v", err)
	case <-time.After(d):
	}
}

// delayLists makes each list that is asked for from now on take that long.
func (w *world) delayLists(d time.Duration) {
	w.setIntercept(func(req *http.Request, send sender) (*http.Response, error) {
		if isList(req.Method + " " + req.URL.RequestURI()) {
			select {
			case <-time.After(d):
			case <-req.Context().Done():
			}
		}
		return send()
	})
}

// runSpawner runs a replica that gives each Secret a ConfigMap, if it sees none.
func (w *world) runSpawner() (leader *lease.Leader, stop func()) {
	client := must(informer.NewClient(w.Config()))
	parents, children := informer.New[*corev1.Secret](client, w.opts...), informer.New[configMap](client, w.opts...)
	byParent := informer.NewIndex(children, func(cm configMap) []string { return []string{cm.GenerateName} })
	q := queue.New("spawner", queue.WithReconciler(func(ctx context.Context, k types.NamespacedName) error {
		found, err := byParent.Lookup(k.Name + "-")
		if err == nil && len(found) == 0 {
			_, err = children.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: k.Namespace, GenerateName: k.Name + "-"}})
		}
		return err
	}))
	parents.AddEventHandler(handler.Map(q, func(s *corev1.Secret) []types.NamespacedName {
		return []types.NamespacedName{key(s.Name)}
	}))
	leader = must(lease.NewLeader(w.Config(), lease.Config{Namespace: "ns", Name: "spawner"}, q))
	stop = w.Cluster.Run(client, leader)
	time.Sleep(time.Second)
	return leader, stop
}

func TestANewLeaderWhoseWatchLagsMakesNoSecondChild(t *testing.T) {
	inEachMode(t, func(w *world) {
		addParent := func(n int) {
			parent := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("parent", n)}}
			must(w.kube.CoreV1().Secrets("ns").Create(w.Context(), parent, metav1.CreateOptions{}))
		}
		children := func() int {
			time.Sleep(10 * time.Second)
			return len(must(w.kube.CoreV1().ConfigMaps("ns").List(w.Context(), metav1.ListOptions{})).Items)
		}
		first, stopFirst := w.runSpawner()
		second, _ := w.runSpawner()
		w.HoldWatches("configmaps")
		for n := range 20 {
			addParent(n)
		}
		w.equal([]any{children(), first.IsLeader()}, []any{20, true})

		stopFirst()
		w.equal([]any{children(), second.IsLeader()}, []any{20, true})
		addParent(20)
		w.equal(children(), 21)
	})
}

func TestARefreshListsTheLatestStateAndDeliversOnlyWhatChanged(t *testing.T) {
	inEachMode(t, func(w *world) {
		for _, name := range []string{"changed", "gone", "same"} {
			w.put(name, "1")
		}
		maps := watch(w, filter{})
		events := record(maps)
		refresh := w.standBy()
		events.take()
		w.lists()

		release := w.HoldWatches()
		w.put("changed", "2")
		w.remove("gone")
		w.put("new", "1")
		w.ok(<-refresh())
		w.equal(showAll(maps.List("", nil)), "changed=2 new=1 same=1")
		if lists := w.lists(); len(lists) == 0 || strings.Contains(strings.Join(lists, " "), "resourceVersion=") {
			w.Errorf("the lists were %q, and should name no version", lists)
		}
		release()
		w.expect(events, "update changed=2", "delete gone=1 Gone", "add new=1")
	})
}

func TestAListThatWasInFlightDoesNotEndARefresh(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "1")
		var stall atomic.Bool
		resume := make(chan struct{})
		maps := watch(w, filter{Transform: func(cm configMap) configMap {
			if stall.Swap(false) {
				<-resume
			}
			return cm
		}})
		refresh := w.standBy()
		w.HoldWatches()
		w.put("a", "2")

		// A plain list stalls with its whole answer read, so it ends although it is cancelled.
		stall.Store(true)
		refresh()
		w.delayLists(10 * time.Second)
		w.put("a", "3")
		result := refresh()
		close(resume)
		w.stillRefreshing(result, 5*time.Second)
		w.ok(<-result)
		w.equal(show(maps.Get(key("a"))), "a=3")
	})
}

func TestARefreshWaitsForASlowListAndABusyServer(t *testing.T) {
	for _, opts := range [][]informer.Option{nil, {informer.Optional()}} {
		inEachMode(t, func(w *world) {
			w.reconnect(informer.WithStartTimeout(5 * time.Second))
			w.put("a", "1")
			maps := watch(w, filter{}, opts...)
			events := record(maps)
			refresh := w.standBy()
			w.HoldWatches()

			w.put("a", "2")
			w.delayLists(20 * time.Second)
			result := refresh()
			w.stillRefreshing(result, 19*time.Second)
			w.ok(<-result)
			w.equal(show(maps.Get(key("a"))), "a=2")

			w.put("a", "3")
			w.setIntercept(nil)
			lift := w.Fail(informertest.Fault{Verb: "list", Err: busy})
			result = refresh()
			w.stillRefreshing(result, 4*time.Minute)
			lift()
			w.ok(<-result)
			w.expect(events, "add a=1", "update a=2", "update a=3")
		})
	}
}

func TestARequiredListThatFailsEndsARefreshAfterTheStartTimeout(t *testing.T) {
	for _, resource := range []string{"configmaps", "namespaces"} {
		inEachMode(t, func(w *world) {
			w.enrol("ns", true)
			w.put("a", "1")
			events := record(watch(w, filter{Namespaces: informer.SelectNamespaces(w.client, enrolled)}))
			refresh := w.standBy()
			lift := w.Fail(informertest.Fault{Resource: resource, Err: errors.New("no route")})
			w.CutWatches()
			time.Sleep(time.Minute) // Failures before the call do not count.

			for range 2 {
				start := time.Now()
				w.says(<-refresh(), resource, "no route")
				w.equal(time.Since(start), 30*time.Second)
			}
			lift()
			w.ok(<-refresh())
			w.expect(events, "add a=1")
		})
	}
}

func TestWithNoStartTimeoutARefreshWaitsUntilItsContextEnds(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.reconnect(informer.WithStartTimeout(0))
		watch(w, filter{})
		result := make(chan error, 1)
		_, cancel := w.launch(informer.RunnerFunc(func(ctx context.Context) error {
			w.Fail(informertest.Fault{Verb: "list"})
			result <- run.Refresh(ctx)
			return nil
		}))
		w.stillRefreshing(result, time.Hour)
		cancel()
		w.equal(errors.Is(<-result, context.Canceled), true)
	})
}

func TestAnyOtherInformerThatFailsToListIsUnavailableAndHoldsNothingUp(t *testing.T) {
	for _, kind := range []string{"optional", "late"} {
		t.Run(kind, func(t *testing.T) {
			inEachMode(t, func(w *world) {
				w.put("a/x", "1")
				w.put("b/x", "1")
				both := filter{Namespaces: informer.NewNamespaces("a", "b")}
				var maps *informer.Informer[configMap]
				if kind == "optional" {
					maps = watch(w, both, informer.Optional())
				}
				refresh := w.standBy()
				if kind == "late" {
					maps = watch(w, both)
					w.quiet()
				}
				w.HoldWatches()
				w.put("a/x", "2")
				w.put("b/x", "2")
				lift := w.Fail(informertest.Fault{Verb: "list", Namespace: "b"})

				start := time.Now()
				w.ok(<-refresh())
				w.equal(time.Since(start), time.Duration(0))
				w.equal(show(maps.Get(key("b/x"))), "unavailable")
				w.equal(showAll(maps.List("", nil)), "a/x=2 incomplete")
				lift()
				w.quiet()
				w.equal(showAll(maps.List("", nil)), "a/x=2 b/x=2")
			})
		})
	}
}

func TestARefreshDoesNotWaitForANamespaceThatLeavesOrCannotExist(t *testing.T) {
	inEachMode(t, func(w *world) {
		set := informer.NewNamespaces("a", "b")
		watch(w, filter{Namespaces: set})
		refresh := w.standBy()
		set.Set("a", "b", "Not A Name")
		w.answer(func(req *http.Request) bool { return strings.Contains(req.URL.Path, "/namespaces/b/") }, neverAnswer)

		result := refresh()
		w.stillRefreshing(result, 5*time.Second)
		start := time.Now()
		set.Set("a", "Not A Name")
		w.ok(<-result)
		w.equal(time.Since(start), time.Duration(0))
	})
}

func TestARefreshShowsTheNamespacesThatWereSelectedBeforeIt(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.enrol("a", true)
		w.put("a/x", "1")
		w.put("b/x", "1")
		maps := watch(w, filter{Namespaces: informer.SelectNamespaces(w.client, enrolled)})
		refresh := w.standBy()
		w.HoldWatches()
		w.enrol("a", false)
		w.enrol("b", true)
		w.ok(<-refresh())
		w.equal(showAll(maps.List("", nil)), "b/x=1")
	})
}
