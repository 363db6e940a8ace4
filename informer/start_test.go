package informer_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/features"
	featurestesting "k8s.io/client-go/features/testing"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

type dynamicFilter = informer.Filter[*unstructured.Unstructured]

var busy = apierrors.NewTooManyRequests("storage is initializing", 1)

func TestAListThatTimesOutIsPagedAndABusyPageIsAskedForAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "listed")
		for n := range 2100 {
			must(w.kube.CoreV1().ConfigMaps("ns").Create(w.Context(), newMap(fmt.Sprint("m", n), ""), metav1.CreateOptions{}))
		}
		var pages atomic.Int32
		w.setIntercept(func(req *http.Request, send sender) (*http.Response, error) {
			switch {
			case isWatch(req) || isDiscovery(req):
			case !req.URL.Query().Has("limit"):
				return plainText(http.StatusGatewayTimeout, "too slow")(req)
			case pages.Add(1)%5 == 0:
				return plainText(http.StatusTooManyRequests, "busy")(req)
			}
			return send()
		})
		maps := watch(w, filter{})
		w.launch()
		w.within(5*time.Second, "the cache has synced", maps.HasSynced)
		w.equal([]any{len(must(maps.List("", nil))), pages.Load(), maps.Err()}, []any{2100, int32(6), nil})
	})
}

func TestRunWaitsOutABusyServer(t *testing.T) {
	for _, opts := range [][]informer.Option{nil, {informer.Optional()}} {
		for _, verb := range []string{"discovery", "list", "watch"} {
			inEachMode(t, func(w *world) {
				w.install(true)
				w.putWidget("a", "{size: 1}")
				lift := w.Fail(informertest.Fault{Verb: verb, Err: busy})
				all := watch(w, informer.Filter[*Widget]{}, opts...)
				var seen journal
				w.launch(informer.RunnerFunc(func(context.Context) error {
					seen.add("%s", showAll(all.List("", nil)))
					return nil
				}))
				time.Sleep(4 * time.Minute)
				w.says(all.Err(), "initializing")
				lift()
				w.expect(&seen, "a=1")
			})
		}
	}
}

func TestABusyServerIsReportedOnlyIfThatLasts(t *testing.T) {
	for _, absentFor := range []time.Duration{0, time.Hour} {
		inEachMode(t, func(w *world) {
			watch(w, informer.Filter[*Widget]{}, informer.Optional())
			w.launch()
			time.Sleep(absentFor)
			w.Fail(informertest.Fault{Verb: "list", Err: busy})
			w.install(true)
			status := func() informer.Status { return w.client.Snapshot()[0] }
			w.within(time.Minute, "Err has the 429", func() bool { return apierrors.IsTooManyRequests(status().Err) })
			time.Sleep(3 * time.Second)
			w.equal([]any{w.log.text(), status().WatchErrors}, []any{"", uint64(0)})
			time.Sleep(time.Minute)
			w.says(w.log.text(), "Cannot list or watch", "initializing")
			w.equal(status().WatchErrors > 0, true)
		})
	}
}

func TestAServerThatStaysBusyFailsRunAfterFiveMinutesMore(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.Fail(informertest.Fault{Verb: "list", Err: busy})
		watch(w, filter{})
		start := time.Now()
		result, _ := w.launch()
		w.says(<-result, "initializing")
		if waited := time.Since(start); waited < 5*time.Minute+30*time.Second || waited > 7*time.Minute {
			w.Errorf("Run returned after %v", waited)
		}
	})
}

func TestTheStartTimeoutCanBeChangedOrLifted(t *testing.T) {
	inOneMode(t, func(w *world) {
		lift := w.Fail(informertest.Fault{Verb: "list", Err: forbidden})
		w.reconnect(informer.WithStartTimeout(time.Second))
		watch(w, filter{})
		start := time.Now()
		result, _ := w.launch()
		w.says(<-result, "forbidden")
		w.equal(time.Since(start), time.Second)

		w.reconnect(informer.WithStartTimeout(0))
		watch(w, filter{})
		w.launch()
		time.Sleep(time.Hour)
		lift()
		w.within(10*time.Second, "the client has synced", w.client.HasSynced)
		w.says(errorOf(informer.NewClient(w.config, informer.WithStartTimeout(-1))), "WithStartTimeout")
	})
}

func TestWaitForSyncGivesTheCauseWhenItsContextEnds(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.start()
		all := watch(w, informer.Filter[*Widget]{})
		events := record(all)
		ctx, cancel := context.WithTimeout(w.Context(), time.Minute)
		defer cancel()
		err := all.WaitForSync(ctx)
		w.equal([]bool{errors.Is(err, context.DeadlineExceeded), errors.Is(err, informer.ErrNotServed)}, []bool{true, true})

		w.install(true)
		w.putWidget("a", "{size: 1}")
		w.ok(all.WaitForSync(w.Context()))
		w.equal(events.take(), []string{"add a=1"})

		w.says(watch(w, filter{LabelSelector: "a b"}).WaitForSync(w.Context()), "label selector")
		all.Close()
		w.says(all.WaitForSync(w.Context()), "closed")
	})
}

// A server sends a list to etcd if it has a limit, or on older ones if it has no version.
func TestListsAreThoseThatAWatchCacheCanAnswer(t *testing.T) {
	featurestesting.SetFeatureDuringTest(t, features.WatchListClient, false)
	inOneMode(t, func(w *world) {
		maps := watch(w, filter{})
		w.start()
		w.equal(w.lists(), []string{"GET /api/v1/configmaps"})
		version := must(maps.Create(w.Context(), newMap("a", "1"))).ResourceVersion
		w.offline(func() {})
		w.equal(w.lists(), []string{"GET /api/v1/configmaps?resourceVersion=" + version + "&resourceVersionMatch=NotOlderThan"})
	})
}

func TestManyNamespacesShareDiscoveryAndTheirWatchesSkipTheLimiter(t *testing.T) {
	for _, qps := range []float32{-1, 5} {
		inOneMode(t, func(w *world) {
			w.config.QPS, w.config.Burst = qps, 10
			w.reconnect()
			maps := watch(w, filter{Namespaces: informer.NewNamespaces(numbered("n", 200)...)})
			w.launch()
			w.equal(maps.HasSynced(), true)
			w.equal(len(slices.DeleteFunc(w.requests.take(), isList)), 1)
		})
	}
}

func numbered(prefix string, count int) (names []string) {
	for n := range count {
		names = append(names, fmt.Sprint(prefix, n))
	}
	return names
}

func TestAbsentOptionalResourcesOfOneGroupShareTheirRequests(t *testing.T) {
	for _, groupExists := range []bool{false, true} {
		inOneMode(t, func(w *world) {
			if groupExists {
				w.install(true)
			}
			for _, plural := range numbered("things", 10) {
				informer.NewDynamic(w.client, widgets.GroupVersion().WithResource(plural), dynamicFilter{}, informer.Optional())
			}
			w.launch()
			time.Sleep(time.Hour)
			if n := len(w.requests.take()); n > 800 || n < 500 {
				w.Errorf("%d requests in an hour", n)
			}
			for _, s := range w.client.Snapshot() {
				w.equal([]any{s.Absent, s.WatchErrors}, []any{true, uint64(0)})
			}
		})
	}
}

func TestAResourceThatCannotBeListedFailsRunAtOnce(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.answer(isDiscovery, jsonText(`{"groupVersion":"v1","resources":[{"name":"configmaps","kind":"ConfigMap","verbs":["get","create"]}]}`))
		watch(w, filter{})
		start := time.Now()
		w.says(w.client.Run(w.Context()), "configmaps", "has no list")
		w.equal(time.Since(start), time.Duration(0))
	})
}

func TestAMistypedResourceIsNamedAsTheOneThatIsMissing(t *testing.T) {
	inOneMode(t, func(w *world) {
		typo := informer.NewDynamic(w.client, schema.GroupVersionResource{Version: "v1", Resource: "confgmaps"}, dynamicFilter{}, informer.Optional())
		w.start()
		w.says(typo.Err(), "confgmaps in v1 is not served")
	})
}

func TestAFailureThatIsJoinedToTheCancellationIsRunsError(t *testing.T) {
	errFlush := errors.New("flush failed")
	for _, join := range []func(error) error{
		func(stop error) error { return errors.Join(stop, errFlush) },
		func(stop error) error {
			return fmt.Errorf("closing: %w", errors.Join(errFlush, fmt.Errorf("waiting: %w", stop)))
		},
	} {
		inOneMode(t, func(w *world) {
			result, cancel := w.launch(informer.RunnerFunc(func(ctx context.Context) error {
				<-ctx.Done()
				return join(ctx.Err())
			}))
			cancel()
			err := <-result
			w.equal([]bool{errors.Is(err, errFlush), errors.Is(err, context.Canceled)}, []bool{true, false})
		})
	}
}

func TestWithNamespacesConfinesOnlyInformersThatNameNone(t *testing.T) {
	inEachMode(t, func(w *world) {
		for _, name := range []string{"a/x", "b/x", "c/x"} {
			w.put(name, "1")
		}
		must(w.kube.CoreV1().Nodes().Create(w.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}}, metav1.CreateOptions{}))
		w.reconnect(informer.WithNamespaces("a", "b"))
		confined, own, nodes := watch(w, filter{}), watch(w, filter{Namespace: "c"}), watch(w, informer.Filter[*corev1.Node]{})
		w.start()
		w.equal([]string{showAll(confined.List("", nil)), showAll(own.List("", nil))}, []string{"a/x=1 b/x=1", "c/x=1"})
		w.equal([]any{len(must(nodes.List("", nil))), nodes.Err(), w.log.text()}, []any{1, nil, ""})
		w.equal(strings.Contains(w.requests.text(), "/api/v1/configmaps"), false)

		defer w.HoldWatches()()
		w.ok(nodes.Delete(w.Context(), must(nodes.Get(key("/node")))))
		w.equal(len(must(nodes.List("", nil))), 0)
		w.says(errorOf(informer.NewClient(w.config, informer.WithNamespaces("a", ""))), `WithNamespaces: namespace ""`)
	})
}

func TestACRDThatReturnsWithAnotherScopeCanBeWrittenAndWatched(t *testing.T) {
	for _, opts := range [][]informer.ClientOption{nil, {informer.WithNamespaces("ns")}} {
		inEachMode(t, func(w *world) {
			w.reconnect(opts...)
			w.install(true)
			all := watch(w, informer.Filter[*Widget]{})
			w.start()
			for _, scope := range []struct{ name, namespace string }{{"Cluster", ""}, {"Namespaced", "ns"}} {
				w.uninstall()
				w.installWithScope(true, scope.name)
				must(all.Create(w.Context(), &Widget{ObjectMeta: metav1.ObjectMeta{Namespace: scope.namespace, Name: "a"}}))
				time.Sleep(time.Minute)
				w.equal(showAll(all.List("", nil)), "a=0")
			}
		})
	}
}

func TestAWriteDoesNotTrustDiscoveryThatBeganBeforeIt(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.setIntercept(func(_ *http.Request, send sender) (*http.Response, error) {
			defer time.Sleep(time.Second)
			return send()
		})
		writer, widget := informer.NewWriter[*Widget](w.client), &Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "a"}}
		go writer.Create(w.Context(), widget) //nolint:errcheck // Its discovery finds no CRD, and is slow to say so.
		synctest.Wait()
		w.install(true)
		w.equal(show(writer.Create(w.Context(), widget)), "a=0")
	})
}

type wrappedWidget struct {
	Widget `json:",inline"`
}

func TestTypeThatInheritsDeepCopyObjectIsRefused(t *testing.T) {
	inOneMode(t, func(w *world) {
		informer.New[*wrappedWidget](w.client)
		w.says(w.client.Run(w.Context()), "DeepCopyObject of a *informer_test.wrappedWidget returns a *informer_test.Widget")
	})
}
