package informer_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

func TestRunnersStartAfterTheSyncAndStopBeforeTheInformers(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "1")
		maps := watch(w, filter{})
		var seen journal
		result, cancel := w.launch(informer.RunnerFunc(func(ctx context.Context) error {
			seen.add("%s", show(maps.Get(key("a"))))
			<-ctx.Done()
			w.put("a", "2")
			time.Sleep(time.Second)
			seen.add("%s", show(maps.Get(key("a"))))
			return ctx.Err()
		}))
		cancel()
		w.ok(<-result)
		w.equal(seen.take(), []string{"a=1", "a=2"})
		w.equal(w.client.HasSynced(), false)
		w.says(w.client.Run(w.Context()), "already been run")
	})
}

func TestARunnersErrorStopsTheOthersAndItsNilDoesNot(t *testing.T) {
	inEachMode(t, func(w *world) {
		failure, start := errors.New("failure"), time.Now()
		result, _ := w.launch(
			informer.RunnerFunc(func(context.Context) error { return nil }),
			informer.RunnerFunc(func(context.Context) error { time.Sleep(time.Minute); return failure }),
			informer.RunnerFunc(func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }),
		)
		w.equal((<-result).Error(), "failure")
		w.equal(time.Since(start), time.Minute)
	})
}

func TestARunnerMayReturnTheCauseOfItsCancellation(t *testing.T) {
	inEachMode(t, func(w *world) {
		ctx, cancel := context.WithCancelCause(w.Context())
		w.ok(w.client.Run(ctx, informer.RunnerFunc(func(ctx context.Context) error {
			cancel(errors.New("terminated"))
			return context.Cause(ctx)
		})))
	})
}

type unregistered struct{ corev1.Pod }

func (u *unregistered) DeepCopyObject() runtime.Object { return &unregistered{Pod: *u.DeepCopy()} }

func TestAnInformerThatCanNeverWorkFailsRunAtOnce(t *testing.T) {
	for want, build := range map[string]func(*world){
		`label selector "a b"`:          func(w *world) { watch(w, filter{LabelSelector: "a b"}, informer.Optional()) },
		`field selector "a"`:            func(w *world) { watch(w, filter{FieldSelector: "a"}) },
		`field selector "data.v=1"`:     func(w *world) { watch(w, filter{FieldSelector: "data.v=1"}, informer.Optional()) },
		`namespace "../x"`:              func(w *world) { watch(w, filter{Namespace: "../x"}) },
		`namespace ""`:                  func(w *world) { watch(w, filter{Namespaces: informer.NewNamespaces("a", "")}) },
		"both Namespace and Namespaces": func(w *world) { watch(w, filter{Namespace: "a", Namespaces: informer.NewNamespaces()}) },
		"cluster-scoped":                func(w *world) { watch(w, informer.Filter[*corev1.Node]{Namespace: "a"}) },
		"filtered by namespace": func(w *world) {
			watch(w, informer.Filter[*corev1.Node]{Namespaces: informer.SelectNamespaces(w.client, nil)})
		},
		"unregistered is not registered": func(w *world) { informer.New[*unregistered](w.client) },
		"use NewDynamic":                 func(w *world) { informer.New[*unstructured.Unstructured](w.client) },
		"needs a version":                func(w *world) { informer.NewDynamic(w.client, schema.GroupVersionResource{}, dynamicFilter{}) },
	} {
		synctest.Test(t, func(t *testing.T) {
			w, start := newWorld(t, ""), time.Now()
			build(w)
			w.says(w.client.Run(t.Context()), want)
			w.equal(time.Since(start), time.Duration(0))
		})
	}
}

func TestRunGivesUpOnARequiredInformerAfterThirtySeconds(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.Fail(informertest.Fault{Verb: "list", Resource: "configmaps", Err: forbidden})
		maps, start := watch(w, filter{}), time.Now()
		result, _ := w.launch()
		w.says(maps.Err(), "configmaps", "forbidden")
		w.equal(maps.HasSynced(), false)

		err := <-result
		w.says(err, "configmaps")
		w.equal(apierrors.IsForbidden(err), true)
		w.equal(time.Since(start), 30*time.Second)
	})
}

func TestASlowListIsLoggedButIsNoFailure(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.Fail(informertest.Fault{Verb: "discovery", Times: 1})
		w.setIntercept(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			if isList("GET " + req.URL.RequestURI()) {
				time.Sleep(time.Minute)
			}
			return send()
		})
		watch(w, filter{})
		w.launch()
		time.Sleep(3 * time.Minute)
		w.equal(w.client.HasSynced(), true)
		w.says(w.log.text(), "Waiting for an informer to sync", "configmaps")
	})
}

func TestALateInformerStartsAtOnceAndCannotFailRun(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "1")
		w.start()
		bad, missing := watch(w, filter{LabelSelector: "a b"}), watch(w, informer.Filter[*Widget]{})
		w.expect(record(watch(w, filter{})), "add a=1")
		time.Sleep(time.Minute)
		w.says(bad.Err(), "label selector")
		w.notServed(missing.Err())
		w.equal(show(bad.Get(key("a"))), "unavailable")
		w.equal(w.client.HasSynced(), true)
	})
}

func TestRunAbandonsAHandlerThatNeverReturns(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "1")
		gate := make(chan struct{})
		defer close(gate)
		watch(w, filter{}).AddEventHandler(handler.ObjectHandler(func(configMap) { <-gate }))
		result, cancel := w.launch()
		cancel()
		w.says(<-result, "still running 5s after the stop")
	})
}

// The bubble fails the test if any goroutine is left.
func TestClientsLeaveNoGoroutinesHoweverTheyEnd(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "")
		w.put("a", "1")
		for cycle := range 3000 {
			client := w.Client()
			maps := informer.New[configMap](client)
			record(maps)
			ctx, cancel := context.WithCancel(t.Context())
			switch cycle % 3 {
			case 1:
				cancel()
				w.ok(client.Run(ctx))
			case 2:
				w.ok(client.Run(ctx, informer.RunnerFunc(func(context.Context) error { cancel(); return nil })))
				w.equal(show(maps.Get(key("a"))), "a=1")
			}
			cancel()
		}
	})
}
