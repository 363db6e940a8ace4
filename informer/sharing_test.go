package informer_test

import (
	"context"
	"strings"
	"testing"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

func TestEqualInformersShareAWatchUntilTheLastCloses(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "1")
		first := watch(w, filter{})
		second := watch(w, filter{ObjectFilter: func(cm configMap) bool { return cm.Name == "a" }})
		events := record(first)
		var runs journal
		q := queue.New("q", queue.WithReconciler(func(ctx context.Context, _ string) error {
			runs.add("%s", show(first.Fetch(ctx, key("a"))))
			return nil
		}))
		q.Add("key")
		w.start(q)
		w.equal(strings.Count(w.requests.text(), "sendInitialEvents"), 1)
		w.equal(must(first.Get(key("a"))) == must(second.Get(key("a"))), w.shared)

		first.Close()
		first.Close()
		w.put("a", "2")
		w.expect(events, "add a=1")
		w.expect(&runs, "a=1", "unavailable")
		w.expect(record(first))
		w.equal(show(second.Get(key("a"))), "a=2")

		second.Close()
		w.Settle()
		w.CutWatches()
		w.Settle()
		w.equal([]any{len(w.client.Snapshot()), w.requests.text()}, []any{0, ""})
		w.expect(record(watch(w, filter{})), "add a=2")
	})
}

func TestATransformIsSeenOnlyByItsOwner(t *testing.T) {
	trim := filter{Transform: func(cm configMap) configMap { cm.Data = nil; return cm }}
	for want, filters := range map[string][]filter{"a= a=1": {trim, {}}, "a=1 a=": {{}, trim}} {
		inEachMode(t, func(w *world) {
			w.put("a", "1")
			one, two := watch(w, filters[0]), watch(w, filters[1])
			w.start()
			w.equal(show(one.Get(key("a")))+" "+show(two.Get(key("a"))), want)
		})
	}
}

func TestClosingAFailingInformerReleasesRun(t *testing.T) {
	inEachMode(t, func(w *world) {
		missing := watch(w, informer.Filter[*Widget]{})
		w.launch()
		missing.Close()
		w.quiet()
		w.equal(w.client.HasSynced(), true)
	})
}
