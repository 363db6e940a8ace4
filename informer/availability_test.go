package informer_test

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

func (w *world) notServed(err error) {
	w.Helper()
	if !errors.Is(err, informer.ErrNotServed) || apierrors.IsNotFound(err) {
		w.Errorf("got %v, want ErrNotServed and no 404", err)
	}
}

var outages = map[string]error{
	"connection refused": syscall.ECONNREFUSED,
	"slow down":          apierrors.NewTooManyRequests("slow down", 2),
	"no role":            forbidden,
	"etcd is down":       apierrors.NewInternalError(errors.New("etcd is down")),
}

func TestAFailureToSyncIsReportedAtOnceAndDoesNotDelayTheStop(t *testing.T) {
	for text, outage := range outages {
		inEachMode(t, func(w *world) {
			w.Fail(informertest.Fault{Verb: "list", Err: outage})
			maps, start := watch(w, filter{}), time.Now()
			result, cancel := w.launch()
			w.says(maps.Err(), "configmaps", text)
			w.says(errorOf(maps.Get(key("a"))), "ns/a is unavailable", text)
			cancel()
			w.ok(<-result)
			w.equal(time.Since(start), time.Duration(0))
		})
	}
}

func TestAnOutageLeavesTheCacheReadable(t *testing.T) {
	for text, outage := range outages {
		inEachMode(t, func(w *world) {
			w.put("a", "1")
			maps := watch(w, filter{})
			events := record(maps)
			w.start()
			time.Sleep(2 * time.Second)
			w.requests.take()

			liftWatch := w.Fail(informertest.Fault{Verb: "watch", Err: outage})
			liftList := w.Fail(informertest.Fault{Verb: "list", Err: outage})
			w.CutWatches()
			synctest.Wait()
			w.says(maps.Err(), "configmaps", text)
			w.put("a", "2")
			time.Sleep(100 * time.Second)
			w.equal(show(maps.Get(key("a"))), "a=1")
			if log := w.log.take(); len(log) < 2 || len(log) > 4 {
				w.Errorf("the log is %q, want about a line a minute", log)
			}
			w.equal(w.client.HasSynced(), true)

			liftWatch()
			liftList()
			time.Sleep(40 * time.Second)
			w.equal(events.take(), []string{"add a=1", "update a=2"})
			w.equal(maps.Err(), nil)
			canResume := text == "connection refused" || text == "slow down"
			if requests := w.requests.take(); len(requests) > 60 || canResume && slices.ContainsFunc(requests, isList) {
				w.Errorf("%d requests:\n%s", len(requests), strings.Join(requests, "\n"))
			}
			if s := w.client.Snapshot()[0]; s.WatchErrors == 0 || s.Objects != 1 || !s.Synced || s.Resource != "configmaps" {
				w.Errorf("the status is %+v", s)
			}
		})
	}
}

func TestAnOptionalInformerFollowsItsCRD(t *testing.T) {
	inEachMode(t, func(w *world) {
		all := watch(w, informer.Filter[*Widget]{}, informer.Optional())
		events := record(all)
		bySize := informer.NewIndex(all, func(x *Widget) []int64 { return []int64{x.Spec.Size} })
		w.launch()
		w.equal([]bool{w.client.HasSynced(), all.HasSynced()}, []bool{true, false})

		for range 3 {
			time.Sleep(10 * time.Minute)
			w.notServed(all.Err())
			w.notServed(errorOf(all.Get(key("a"))))
			w.equal(showAll(bySize.Lookup(1)), "unavailable")

			w.install(true)
			w.putWidget("a", "{size: 1}")
			time.Sleep(7 * time.Second)
			w.uninstall()
			time.Sleep(time.Second)
			w.install(true) // It is noticed as soon after a removal.
			w.putWidget("a", "{size: 1}")
			time.Sleep(7 * time.Second)
			w.equal(showAll(bySize.Lookup(1)), "a=1")
			w.uninstall()
			w.expect(events, "add a=1", "delete a=1 Gone", "add a=1", "delete a=1 Gone")
		}
		w.equal(w.log.text(), "")
		w.equal(strings.Contains(w.requests.text(), "customresourcedefinitions"), false)
	})
}

func TestAVersionThatStopsBeingServedLeavesNoStaleObjects(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.install(false)
		all := watch(w, informer.Filter[*Widget]{}, informer.Optional())
		events := record(all)
		w.start()
		w.equal(showAll(all.List("", nil)), "unavailable")

		w.install(true)
		w.putWidget("a", "{size: 1}")
		w.expect(events, "add a=1")
		w.install(false)
		time.Sleep(2 * time.Second)
		w.expect(events, "delete a=1 Unavailable")
		w.equal(showAll(all.List("", nil)), "unavailable")
	})
}

func TestAnOptionalInformerDropsItsCacheOnlyWhenItStaysForbidden(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "1")
		maps := watch(w, filter{}, informer.Optional())
		events := record(maps)
		w.start()
		time.Sleep(time.Minute)

		lift := w.Fail(informertest.Fault{Resource: "configmaps", Err: forbidden})
		w.CutWatches()
		time.Sleep(4 * time.Second)
		w.equal(events.take(), []string{"add a=1"})
		time.Sleep(10 * time.Second)
		w.equal(events.take(), []string{"delete a=1 Unavailable"})
		w.equal(apierrors.IsForbidden(errorOf(maps.Get(key("a")))), true)

		lift()
		w.expect(events, "add a=1")
	})
}
