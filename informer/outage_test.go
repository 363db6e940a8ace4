package informer_test

import (
	"testing"
	"time"

	"github.com/reconq/reconq/informer/informertest"
)

func TestAWatchThatExpiredInAnOutageCostsNoSecondBackoff(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "1")
		maps := watch(w, filter{})
		w.start()
		lift := w.Fail(informertest.Fault{Verb: "watch", Err: busy})
		w.CutWatches()
		time.Sleep(5 * time.Minute) // The backoff reaches its limit.
		w.put("a", "2")
		w.ExpireWatches()
		lift()

		w.requests.take()
		w.within(40*time.Second, "the watch is tried again", func() bool { return len(w.requests.take()) > 0 })
		w.within(time.Second, "the cache is current", func() bool { return show(maps.Get(key("a"))) == "a=2" })
	})
}
