package queue_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/internal/event"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/queue"
)

func TestSuccessReplacesDependenciesAndFailureAddsToThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var x, y, z topic
		steps := []struct {
			fetch  []*topic
			result error
			want   [3]int // subscribers of x, y and z
		}{
			{[]*topic{&x, &x}, nil, [3]int{1, 0, 0}},
			{[]*topic{&y}, errFailed, [3]int{1, 1, 0}},
			{[]*topic{&z}, queue.Permanent(errFailed), [3]int{1, 1, 1}},
			{[]*topic{&y}, queue.RequeueAfter(time.Hour), [3]int{0, 1, 0}},
			{nil, nil, [3]int{0, 0, 0}},
		}
		step := 0
		r := newRig(t, func(ctx context.Context, _ string) error {
			for _, p := range steps[step].fetch {
				p.fetch(ctx)
			}
			return steps[step].result
		})
		r.start()
		for step = range steps {
			r.Add("a")
			r.expect("a#1@0s")
			equal(t, fmt.Sprint("subscribers after step ", step), [3]int{len(x.all()), len(y.all()), len(z.all())}, steps[step].want)
		}
		r.expectEmpty()
	})
}

func TestDependencyWakesItsKeyDuringARunAndLongAfterAGiveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p topic
		r := newRig(t, func(ctx context.Context, _ string) error {
			p.fetch(ctx)
			time.Sleep(time.Second)
			return queue.Permanent(errFailed)
		})
		r.Add("a")
		r.start()
		p.change(run.Change{})
		pass(time.Hour)
		equal(t, "status", r.status("a"), queue.KeyStatus{Key: "a", State: queue.Idle, Dependencies: 1, Fetched: make([]queue.Dependency, 1)})
		p.change(run.Change{})
		r.expect("a#1@0s", "a#1@1s", "a#1@1h0m0s")
	})
}

func TestOwnWriteToADependencyKeepsTheBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p topic
		r := newRig(t, func(ctx context.Context, _ string) error {
			p.fetch(ctx)
			wrote(ctx, object(1))
			return errFailed
		})
		r.Add("a")
		r.start()
		p.change(run.Change{Version: versionOf(object(1))})
		r.expect("a#1@0s")
		p.change(run.Change{Version: versionOf(object(2))})
		r.expect("a#1@0s")
	})
}

func TestCancelDropsDependenciesForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p topic
		var kept context.Context
		r := newRig(t, func(ctx context.Context, _ string) error {
			kept = ctx
			p.fetch(ctx)
			time.Sleep(time.Second)
			p.fetch(ctx)
			return nil
		})
		r.Add("a")
		r.start()
		subscriber := p.all()[0]
		r.Cancel("a")
		subscriber.Wake(run.Change{}) // was already on its way
		pass(time.Minute)
		subscriber.Wake(run.Change{})
		p.fetch(kept)
		r.expect("a#1@0s")
		equal(t, "subscribers", len(p.all()), 0)
		r.expectEmpty()
	})
}

func TestSnapshotNamesTenDependenciesWithTheAbsentOnesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		topics := make([]topic, 500)
		for i := range topics {
			topics[i].described = run.Dependency{Name: fmt.Sprintf("Secret %03d", i), Absent: i == 321}
		}
		r := newRig(t, func(ctx context.Context, _ string) error {
			for i := range topics {
				topics[i].fetch(ctx)
			}
			return nil
		})
		r.Add("a")
		r.start()
		status := r.status("a")
		equal(t, "counts", []int{status.Dependencies, len(status.Fetched)}, []int{500, 10})
		equal(t, "the first", status.Fetched[:2], []queue.Dependency{{Name: "Secret 321", Absent: true}, {Name: "Secret 000"}})
	})
}

// A lockedCache is a handler and a topic whose methods wait, as a cache's do during a large list.
type lockedCache struct {
	event.Origin
	wait func()
}

func (c *lockedCache) Removed() bool              { c.wait(); return false }
func (c *lockedCache) Describe() run.Dependency   { c.wait(); return run.Dependency{} }
func (c *lockedCache) Unsubscribe(run.Subscriber) {}

func (c *lockedCache) Absent(run.Topic) (types.NamespacedName, bool) {
	c.wait()
	return types.NamespacedName{}, false
}

func TestQueueAsksACacheNothingUnderItsOwnLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r *rig[string]
		var asked atomic.Int64
		cache := &lockedCache{wait: func() {
			asked.Add(1)
			r.Len() // This would never return if the queue held its lock.
		}}
		r = newRig(t, func(ctx context.Context, _ string) error {
			run.From(ctx).Depend(func(run.Subscriber) run.Topic { return cache })
			return nil
		})
		event.Deliver(handler.ObjectHandler(r.AddObject), event.Event{New: object(1), Origin: cache})
		r.start()
		r.status("a")
		equal(t, "calls of Removed, Absent and Describe", asked.Load(), 3)
	})
}
