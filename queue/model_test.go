package queue_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/atomic"
	"golang.org/x/time/rate"

	"github.com/reconq/reconq/internal/meter"
	"github.com/reconq/reconq/queue"
)

// TestQueueFollowsTheReference does random things to a queue with random options,
// and after each compares it with the reference, key by key.
func TestQueueFollowsTheReference(t *testing.T) {
	for seed := range uint64(*modelSeeds) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := newModel(t, seed)
				defer m.stop()
				for range 400 {
					m.act()
					m.check()
				}
				m.drain()
			})
		})
	}
}

var modelSeeds = flag.Int("model.seeds", 50, "how many seeds the model test tries")

const (
	modelKeys, modelGroups, modelTopics = 8, 3, 3
	// The queue must move the real keys when this many others come and go.
	ballast = 600
)

type model struct {
	*rig[string]
	rng     *rand.Rand
	rules   rules
	keys    map[string]*refKey
	topics  [modelTopics]topic
	orders  map[string]chan func(context.Context) (done bool, err error) // what each key's run does next
	giveUps atomic.Int64

	now, version, wantGiveUps int
	tokens                    int
	started, ballasted        bool
	abort                     func() // nil unless Run is in progress
}

func newModel(t *testing.T, seed uint64) *model {
	m := &model{rng: rand.New(rand.NewPCG(seed, 0)), now: 1, keys: map[string]*refKey{}}
	sometimes := func(n int) int { return m.rng.IntN(2) * m.rng.IntN(n+1) }
	m.rules = rules{
		workers: 1 + m.rng.IntN(3), maxAttempts: sometimes(3), backoff: 1 + m.rng.IntN(4),
		quiet: sometimes(3), minInterval: sometimes(3), retryBurst: sometimes(2), loopDelay: m.rng.IntN(5),
	}
	m.rules.limit, m.tokens = 2*m.rules.quiet, m.rules.retryBurst
	t.Logf("%+v", m.rules)

	opts := []queue.Option{
		queue.WithWorkers(m.rules.workers), retryEvery(ticks(m.rules.backoff)), queue.WithRetryRate(rate.Inf, 0),
		queue.WithDebounce(ticks(m.rules.quiet), ticks(m.rules.limit)), queue.WithMinInterval(ticks(m.rules.minInterval)),
		queue.WithLoopDelay(ticks(m.rules.loopDelay)),
		queue.WithFairness(func(key string) string { return key[:1] }),
		queue.WithGiveUp(func(context.Context, string, error) { m.giveUps.Inc() }),
	}
	if m.rules.maxAttempts > 0 {
		opts = append(opts, queue.WithMaxAttempts(m.rules.maxAttempts))
	}
	if m.rules.retryBurst > 0 {
		opts = append(opts, queue.WithRetryRate(rate.Every(tick), m.rules.retryBurst))
	}
	m.orders = map[string]chan func(context.Context) (bool, error){}
	for i := range modelKeys {
		m.keys[modelKey(i)] = &refKey{rules: &m.rules, topics: map[int]bool{}}
		m.orders[modelKey(i)] = make(chan func(context.Context) (bool, error))
	}
	m.rig = newRig(t, m.obey, opts...)
	meter.Read(m)
	return m
}

func modelKey(i int) string { return fmt.Sprint(i%modelGroups, "/", i) }

// obey is the reconciler.
func (m *model) obey(ctx context.Context, key string) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case order := <-m.orders[key]:
			if done, err := order(ctx); done {
				return err
			}
		}
	}
}

// act does one random thing, to both the queue and the reference.
func (m *model) act() {
	key := modelKey(m.rng.IntN(modelKeys))
	switch n := m.rng.IntN(100); {
	case n < 25:
		m.add(key)
	case n < 30:
		d := 1 + m.rng.IntN(8)
		m.AddAfter(key, ticks(d))
		m.keys[key].addAfter(m.now, d)
	case n < 33:
		m.Cancel(key)
		m.keys[key].cancel()
	case n < 37:
		m.changeTopic(m.rng.IntN(modelTopics))
	case n < 38:
		m.pause(tenSeconds - 3 + m.rng.IntN(2)*(tenMinutes-tenSeconds))
	case n < 52:
		m.tick()
	case n < 53, m.ballasted && n < 62:
		m.toggleBallast()
	case n < 54:
		m.stop()
	case m.abort == nil:
		if n < 62 {
			m.run()
		}
	case n == 99 && !m.ballasted:
		m.spin(key, m.rng.IntN(4))
	default:
		if running := m.running(); len(running) > 0 {
			m.direct(running[m.rng.IntN(len(running))])
		}
	}
}

func (m *model) running() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.keys)), func(key string) bool { return !m.keys[key].running })
}

// someVersion is one that a run has just written, or may be about to write.
func (m *model) someVersion() int { return max(m.version+1-m.rng.IntN(4), 1) }

func (m *model) add(key string) {
	c := change{priority: queue.Low, at: m.now}
	if m.started {
		c.priority = queue.Normal
	}
	switch m.rng.IntN(4) {
	case 0:
		m.Add(key)
	case 1:
		c.priority = queue.Priority(m.rng.IntN(3) - 1)
		m.AddWithPriority(key, c.priority)
	default:
		c.version = m.someVersion()
		m.AddFor(key, object(c.version))
	}
	m.arrive(key, c)
}

// arrive tells the reference of an add. Whether a due retry has its token yet is up
// to the queue, and decides whether the add is debounced.
func (m *model) arrive(key string, c change) {
	k := m.keys[key]
	k.backlog = k.backlog || !m.started
	if k.retry && k.ready(m.now) && !k.owns(c.version) && m.status(key).State != queue.Debounced {
		k.retry = false
	}
	k.add(c)
}

func (m *model) changeTopic(topic int) {
	c := change{version: m.someVersion(), priority: queue.Normal, at: m.now}
	m.topics[topic].change(changeOf(object(c.version)))
	for key, k := range m.keys {
		if k.topics[topic] {
			m.arrive(key, c)
		}
	}
}

func (m *model) tick() {
	pass(tick)
	m.now++
	m.tokens = min(m.tokens+1, m.rules.retryBurst)
}

// pause lets a long time pass, unless a key would fall due meanwhile.
func (m *model) pause(n int) {
	for _, k := range m.keys {
		if k.due() != 0 && (k.due() > m.now || k.retry) {
			return
		}
	}
	pass(ticks(n))
	m.now, m.tokens = m.now+n, m.rules.retryBurst
}

// spin has a key wake itself many times, in one of the ways that make a loop.
func (m *model) spin(key string, way int) {
	k := m.keys[key]
	m.Add(key)
	m.arrive(key, change{priority: queue.Normal, at: m.now})
	m.check()
	for range 150 {
		switch running := m.running(); {
		case len(running) == 0:
			m.tick()
		case !k.running:
			m.end(running[0], endNil, 0) // It may hold the only worker.
		case way == 0:
			m.end(key, endRequeue, 0)
		default:
			m.write(key)
			m.version += way / 3 // A rival has changed it since.
			m.AddFor(key, object(m.version))
			m.arrive(key, change{version: m.version, priority: queue.Normal, at: m.now})
			m.end(key, []ending{endNil, endRequeue}[way%2], 20)
		}
		m.check()
	}
}

func (m *model) write(key string) {
	m.version++
	obj := object(m.version)
	m.orders[key] <- func(ctx context.Context) (bool, error) { wrote(ctx, obj); return false, nil }
	synctest.Wait()
	m.keys[key].wrote = append(m.keys[key].wrote, m.version)
}

func (m *model) toggleBallast() {
	m.ballasted = !m.ballasted
	for i := range ballast {
		if key := fmt.Sprint("ballast", i); m.ballasted {
			m.AddAfter(key, 1000*time.Hour)
		} else {
			m.Cancel(key)
		}
	}
}

func (m *model) run() {
	ctx, cancel := context.WithCancelCause(context.Background())
	wait := m.startWith(ctx)
	m.started = true
	m.abort = func() {
		cancel(queue.ErrAbort)
		equal(m.t, "Run", wait(), nil)
	}
}

func (m *model) stop() {
	if m.abort == nil {
		return
	}
	m.abort()
	m.abort = nil
	for _, key := range m.running() {
		m.keys[key].finish(endInterrupted, 0, m.now)
	}
}

// direct makes a running key write, fetch or end.
func (m *model) direct(key string) {
	k := m.keys[key]
	switch m.rng.IntN(5) {
	case 0, 1:
		m.write(key)
	case 2:
		topic := m.rng.IntN(modelTopics)
		m.orders[key] <- func(ctx context.Context) (bool, error) { m.topics[topic].fetch(ctx); return false, nil }
		k.fetch(topic)
	default:
		m.end(key, ending(m.rng.IntN(int(endInterrupted))), m.rng.IntN(5))
	}
}

func (m *model) end(key string, end ending, delay int) {
	m.orders[key] <- func(context.Context) (bool, error) {
		switch end {
		case endPanic:
			panic("boom")
		case endGoexit:
			runtime.Goexit()
		}
		return true, map[ending]error{
			endRequeue:    queue.RequeueAfter(ticks(delay)),
			endError:      errFailed,
			endRetryAfter: queue.RetryAfter(errFailed, ticks(delay)),
			endPermanent:  queue.Permanent(errFailed),
		}[end]
	}
	if m.keys[key].finish(end, delay, m.now) {
		m.wantGiveUps++
	}
}

// check accounts for the runs that have started, and compares all else.
func (m *model) check() {
	for _, k := range m.keys {
		k.tick(m.now)
	}
	for _, c := range m.take() {
		k := m.keys[c.key]
		if !k.ready(m.now) || m.abort == nil {
			m.t.Fatalf("at %d, %s ran but was not due: %+v", m.now, c.key, k)
		}
		if k.retry && m.rules.retryBurst > 0 {
			m.tokens--
			between(m.t, "tokens", m.tokens, 0, m.rules.retryBurst)
		}
		between(m.t, "attempt of "+c.key, k.start(m.now), c.attempt, c.attempt)
	}
	free := m.rules.workers - len(m.running())
	between(m.t, "free workers", free, 0, m.rules.workers)

	statuses := map[string]queue.KeyStatus{}
	for _, s := range m.Search("/", modelKeys).Keys {
		statuses[s.Key] = s
	}
	synced, busy, subscriptions := m.started, false, 0
	for key, k := range m.keys {
		m.checkKey(key, statuses[key], free > 0 && m.abort != nil)
		synced, busy = synced && !k.backlog, busy || k.wanted || k.running
		subscriptions += len(k.topics)
	}
	for i := range m.topics {
		subscriptions -= len(m.topics[i].all())
	}
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	const format = "synced %v, busy %v, %d give-ups, %d subscriptions missing, damage %v"
	got := fmt.Sprintf(format, m.HasSynced(), m.WaitIdle(ended) != nil, m.giveUps.Load(), subscriptions, m.Damage())
	if want := fmt.Sprintf(format, synced, busy, m.wantGiveUps, 0, nil); got != want {
		m.t.Fatalf("at %d:\n got %s\nwant %s", m.now, got, want)
	}
}

func (m *model) checkKey(key string, got queue.KeyStatus, workerFree bool) {
	k := m.keys[key]
	want := k.state(m.now)
	budgeted := k.retry && m.rules.retryBurst > 0
	switch {
	case want == queue.Ready && workerFree && (!budgeted || m.tokens > 0):
		m.t.Fatalf("at %d, %s is due and a worker is free: %+v", m.now, key, k)
	case want == queue.Ready && budgeted && got.State == queue.Retrying:
	case got.State != want,
		(got.Loop != nil) != (k.loop.laps >= 10 && m.now < k.loop.ends && m.rules.loopDelay > 0),
		got.Dependencies != len(k.topics),
		k.wanted && got.Priority != k.priority,
		k.due() > m.now && !got.NextRun.Equal(m.epoch.Add(ticks(k.due()-1))):
		m.t.Fatalf("at %d, %s is\n%+v\nwant %s\n%+v", m.now, key, got, want, k)
	}
}

// drain lets every key succeed without fetching, after which nothing may be left.
func (m *model) drain() {
	if m.abort == nil {
		m.run()
	}
	if m.ballasted {
		m.toggleBallast()
	}
	m.check()
	for i := range modelKeys {
		m.Add(modelKey(i))
		m.arrive(modelKey(i), change{at: m.now})
		m.check()
	}
	for range 60 {
		for _, key := range m.running() {
			m.end(key, endNil, 0)
			m.check()
		}
		m.tick()
		m.check()
	}
	m.pause(tenSeconds)
	m.expectEmpty()
}
