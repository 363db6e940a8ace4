package queue_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/meter"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/queue"
)

func TestPodSecretAndTimerGiveOneRunWithThreeCauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var secret topic
		r := newRig(t, slowly(time.Second, func(ctx context.Context, _ string) error { secret.fetch(ctx); return nil }))
		r.Add("shop/site")
		stop := r.start()
		equal(t, "Run", stop(), nil)
		r.take()

		r.AddAfter("shop/site", time.Second)
		r.AddFor("shop/site", &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}})
		secret.change(run.Change{Kind: "Secret", NamespacedName: types.NamespacedName{Namespace: "shop", Name: "tls"}})
		pass(time.Second)
		want := []string{"event on Pod shop/web", "dependency on Secret shop/tls", "timer"}
		equal(t, "causes when ready", r.status("shop/site").Causes, want)
		r.start()
		equal(t, "causes when running", r.status("shop/site").Causes, want)
		pass(time.Minute)
		r.expect("shop/site#1@2s")
	})
}

func TestCausesNameEveryKindAndKeepTheNewest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, succeed[string])
		for i := range 300 {
			r.AddObject(&metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{Kind: fmt.Sprint("Kind", i)}, ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)}})
			r.AddFor("many", &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i / 2)}})
		}
		r.AddObject(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "0"}})
		equal(t, "two kinds", r.status("0").Causes, []string{"event on Kind0 0", "event on Node 0"})
		equal(t, "last kind", r.status("299").Causes, []string{"event on Kind299 299"})
		causes := r.status("many").Causes
		equal(t, "causes", len(causes), 8)
		equal(t, "newest", causes[7], "event on Node 149")
	})
}

func TestSnapshotDescribesEachStateWithTroubleFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p topic
		r := newRig(t, func(ctx context.Context, key string) error {
			switch key {
			case "idle":
				p.fetch(ctx)
			case "retrying":
				return queue.RetryAfter(errFailed, time.Minute)
			case "abandoned":
				return queue.Permanent(errors.New("x" + strings.Repeat("é", 5000)))
			case "running":
				<-ctx.Done()
			}
			return nil
		}, queue.WithDebounce(time.Second, time.Second))
		for _, key := range []string{"idle", "retrying", "abandoned", "running", "ready"} {
			r.Add(key)
			pass(ms)
		}
		pass(time.Second - 5*ms)
		r.AddAfter("scheduled", time.Hour)
		pass(time.Second)
		r.start()
		r.Add("debounced")

		now, add := time.Now(), []string{"add"}
		want := queue.Snapshot{
			Name: "test", Active: true, Workers: 1,
			Running: 1, Retrying: 1, Abandoned: 1, Debounced: 1, Ready: 1, Scheduled: 1, Idle: 1,
			Keys: []queue.KeyStatus{
				{Key: "running", State: queue.Running, Priority: queue.Low, Attempts: 1, Started: now, Causes: add},
				{Key: "retrying", State: queue.Retrying, Priority: queue.Low, Attempts: 1, LastError: "failed", NextRun: now.Add(time.Minute), Causes: []string{"add", "retry"}},
				{Key: "abandoned", State: queue.Abandoned, Priority: queue.Low, Attempts: 1, LastError: "x" + strings.Repeat("é", 511) + "…", Causes: add},
				{Key: "debounced", State: queue.Debounced, NextRun: now.Add(time.Second), Causes: add},
				{Key: "ready", State: queue.Ready, Priority: queue.Low, Causes: add},
				{Key: "scheduled", State: queue.Scheduled, NextRun: now.Add(time.Hour - time.Second), Causes: []string{"timer"}},
				{Key: "idle", State: queue.Idle, Dependencies: 1, Fetched: make([]queue.Dependency, 1)},
			},
		}
		for n := 7; n >= -1; n-- {
			want.Keys = want.Keys[:max(n, 0)]
			equal(t, fmt.Sprintf("Snapshot(%d)", n), r.Snapshot(n), want)
		}
	})
}

func TestSnapshotAndAbandonedKeysAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, fail[int], queue.WithMaxAttempts(1))
		addRange(r, 0, 12_000)
		equal(t, "keys", len(r.Snapshot(math.MaxInt).Keys), 10_000)
		r.start()
		s := r.Snapshot(1)
		equal(t, "abandoned", s.Abandoned, 5000)
		equal(t, "newest", s.Keys[0].Key, "11999")
		equal(t, "oldest kept", r.Snapshot(5000).Keys[4999].Key, "7000")
	})
}

func keysOf(s queue.Snapshot) (keys []string) {
	for _, k := range s.Keys {
		keys = append(keys, k.Key)
	}
	return keys
}

func TestSearchPutsTheExactMatchFirstAndThenTrouble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, fail[int])
		r.Add(1770)
		equal(t, "Run", r.start()(), nil)
		addRange(r, 2000, 20_000)
		r.AddAfter(77, time.Hour)
		equal(t, "keys", keysOf(r.Search("77", 2)), []string{"77", "1770"})
		equal(t, "matches", len(r.Search("999", 100).Keys), 36)
		equal(t, "no match", keysOf(r.Search("x", 10)), nil)
		equal(t, "no text", r.Search("", 3), r.Snapshot(3))
	})
}

// A hookedKey calls a function whenever it is printed.
type hookedKey struct {
	n       int
	printed *func()
}

func (k hookedKey) String() string {
	(*k.printed)()
	return fmt.Sprint(k.n)
}

func TestSearchHoldsNoLockAndMissesNoKeyThatMoves(t *testing.T) {
	const n = 10_000
	q := queue.New("test", queue.WithReconciler(succeed[hookedKey]))
	var printed func()
	printed = sync.OnceFunc(func() {
		for i := range n {
			if i != 5555 {
				q.Cancel(hookedKey{i, &printed})
			}
		}
	})
	for i := range n {
		q.Add(hookedKey{i, &printed})
	}
	equal(t, "keys", keysOf(q.Search("555", 100)), []string{"5555"})
}

func TestMeterCountsFromItsFirstCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, slowly(time.Second, results(errFailed)), retryEvery(time.Minute))
		r.Add("a")
		pass(time.Hour)
		equal(t, "adds", meter.Read(r).Adds, 0)
		r.Add("b")
		r.Add("b")
		r.AddAfter("c", 30*time.Second)
		r.start()
		r.Add("b") // promotes it
		pass(500 * ms)
		m := meter.Read(r)
		equal(t, "during a run", fmt.Sprintf("%s %d %v %v", m.Name, m.Depth, m.Unfinished, m.Longest), "test 1 500ms 500ms")

		pass(time.Hour)
		m = meter.Read(r)
		equal(t, "adds, retries and waits", []uint64{m.Adds, m.Retries, m.Waits.Count}, []uint64{3, 1, 4})
		equal(t, "seconds waited", m.Waits.Seconds, 1)
		equal(t, "short waits", m.Waits.AtMost(ms), 3)
		work := m.Runs[meter.Success]
		work.Merge(&m.Runs[meter.Error])
		equal(t, "seconds worked", work.Seconds, 4)
		equal(t, "runs by length", []uint64{work.AtMost(500 * ms), work.AtMost(time.Second), work.Count}, []uint64{0, 4, 4})
	})
}

func TestManyRetryingKeysDoNotCrowdOutAnAbandonedOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(_ context.Context, key int) error {
			if key == 50 {
				return queue.Permanent(errFailed)
			}
			return errFailed
		})
		addRange(r, 0, 100)
		r.start()
		equal(t, "keys", keysOf(r.Snapshot(4)), []string{"0", "1", "2", "50"})
	})
}

func FuzzPriorityReadsOnlyWhatItWrites(f *testing.F) {
	for _, text := range []string{"low", "normal", "high", "High", "1", ""} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, want := queue.High, text
		if err := p.UnmarshalText([]byte(text)); err != nil {
			want = "high" // A refused text changes nothing.
		}
		equal(t, "priority", p.String(), want)
	})
}

func TestPriorityIsAWordInJSON(t *testing.T) {
	all := []queue.Priority{queue.Low, queue.Normal, queue.High}
	text, err := json.Marshal(all)
	equal(t, "error", err, nil)
	equal(t, "text", string(text), `["low","normal","high"]`)
	var back []queue.Priority
	equal(t, "error", json.Unmarshal(text, &back), nil)
	equal(t, "priorities", back, all)
	contains(t, fmt.Sprint(json.Unmarshal([]byte(`["urgent"]`), &back)), `unknown priority "urgent"`)
}
