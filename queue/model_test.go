package queue_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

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

// taskCalls are what the functions of one key's task do.
type taskCalls struct {
	inProgress, inputs atomic.Int64
	cancelled          atomic.Bool
	result             chan error
}

type model struct {
	*rig[string]
	rng     *rand.Rand
	rules   rules
	keys    map[string]*refKey
	topics  [modelTopics]topic
	orders  map[string]chan func(context.Context) (done bool, err error) // what each key's run does next
	giveUps atomic.Int64
	ledger  refLedger
	tasks   refTasks
	calls   map[*refTask]*taskCalls

	now, version, wantGiveUps int
	tokens, lastSlowedLap     int
	started, ballasted        bool
	abort                     func() // nil unless Run is in progress
}

func newModel(t *testing.T, seed uint64) *model {
	m := &model{rng: rand.New(rand.NewPCG(seed, 0)), now: 1, keys: map[string]*refKey{}}
	sometimes := func(n int) int { return m.rng.IntN(2) * m.rng.IntN(n+1) }
	m.rules = rules{
		workers: 1 + m.rng.IntN(3), maxAttempts: sometimes(3), backoff: 1 + m.rng.IntN(4),
		quiet: sometimes(3), minInterval: sometimes(3), retryBurst: sometimes(2), loopDelay: m.rng.IntN(5), taskLimit: sometimes(3),
	}
	if m.rules.workers == 3 {
		m.rules.loopDelay = min(m.rules.loopDelay, 2) // A lap's share of three workers is no whole tick.
	}
	m.ledger, m.calls, m.lastSlowedLap = refLedger{laps: map[int]int{}}, map[*refTask]*taskCalls{}, -10
	m.tasks = refTasks{limit: m.rules.taskLimit, wake: func(k *refKey, c change) { m.arrive(k.name, c) }}
	m.rules.limit, m.tokens = 2*m.rules.quiet, m.rules.retryBurst
	t.Logf("%+v", m.rules)

	opts := []queue.Option{
		queue.WithWorkers(m.rules.workers), retryEvery(ticks(m.rules.backoff)), queue.WithRetryRate(rate.Inf, 0),
		queue.WithDebounce(ticks(m.rules.quiet), ticks(m.rules.limit)), queue.WithMinInterval(ticks(m.rules.minInterval)),
		queue.WithLoopDelay(ticks(m.rules.loopDelay)), queue.WithBackoff(tick, ticks(backoffLimit)),
		queue.WithFairness(func(key string) string { return key[:1] }),
		queue.WithGiveUp(func(context.Context, string, error) { m.giveUps.Add(1) }),
	}
	if m.rules.maxAttempts > 0 {
		opts = append(opts, queue.WithMaxAttempts(m.rules.maxAttempts))
	}
	if m.rules.taskLimit > 0 {
		opts = append(opts, queue.WithTaskLimit(m.rules.taskLimit))
	}
	if m.rules.retryBurst > 0 {
		opts = append(opts, queue.WithRetryRate(rate.Every(tick), m.rules.retryBurst))
	}
	m.orders = map[string]chan func(context.Context) (bool, error){}
	for i := range modelKeys {
		k := &refKey{name: modelKey(i), rules: &m.rules, ledger: &m.ledger, topics: map[int]bool{}}
		for n := range k.tasks {
			k.tasks[n] = &refTask{key: k}
			m.calls[k.tasks[n]] = &taskCalls{result: make(chan error)}
		}
		m.keys[k.name] = k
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
	case n < 18:
		m.add(key)
	case n < 25:
		if calls := m.tasksInCall(); len(calls) > 0 {
			m.endTask(calls[m.rng.IntN(len(calls))], m.rng.IntN(2) == 0)
		}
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
		m.spin(key, m.rng.IntN(6))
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
	c.admitted = k.retry && k.ready(m.now) && m.status(key).State != queue.Debounced
	if c.version != 0 {
		c.lap = m.ledger.laps[c.version]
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
	m.ledger.tick(m.now)
	m.tokens = min(m.tokens+1, m.rules.retryBurst)
}

// pause lets a long time pass, unless a key would fall due meanwhile.
func (m *model) pause(n int) {
	for _, k := range m.keys {
		if k.due() != 0 && (k.due() > m.now || k.retry || k.chain.slowed) {
			return
		}
	}
	pass(ticks(n))
	m.now, m.tokens = m.now+n, m.rules.retryBurst
	m.ledger.tick(m.now)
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
		case way == 4:
			m.askForTask(key, 0, 1+m.rng.IntN(1000))
			m.end(key, endWaiting, 0)
			m.check()
			for _, t := range m.tasksInCall() {
				m.endTask(t, false)
				m.check()
			}
		case way == 5: // Another key's turn comes in between.
			m.write(key)
			m.end(key, endNil, 0)
			m.check()
			key = modelKey(m.rng.IntN(2))
			k = m.keys[key]
			m.AddFor(key, object(m.version))
			m.arrive(key, change{version: m.version, priority: queue.Normal, at: m.now})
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
	k := m.keys[key]
	k.wrote = append(k.wrote, m.version)
	m.ledger.publish(m.version, k.chain.lap(true)+1, m.now)
}

// askForTask makes a running key call Task. The task's function returns only when endTask says so.
func (m *model) askForTask(key string, name, inputs int) {
	t := m.keys[key].tasks[name]
	calls := m.calls[t]
	var got string
	m.orders[key] <- func(ctx context.Context) (bool, error) {
		result, err := queue.Task(ctx, fmt.Sprint(name), inputs, func(ctx context.Context) (string, error) {
			if calls.inProgress.Add(1) > 1 {
				m.t.Errorf("two calls of task %d of %s overlap", name, key)
			}
			defer calls.inProgress.Add(-1)
			calls.inputs.Store(int64(inputs))
			calls.cancelled.Store(false)
			defer context.AfterFunc(ctx, func() { calls.cancelled.Store(true) })()
			return taskResultOf(inputs), <-calls.result
		})
		if got = result; queue.Failed(err) {
			got = err.Error()
		}
		return false, nil
	}
	synctest.Wait()
	equal(m.t, "the result of Task", got, m.tasks.ask(t, inputs, m.now))
}

func (m *model) tasksInCall() (tasks []*refTask) {
	for i := range modelKeys {
		for _, t := range m.keys[modelKey(i)].tasks {
			if t.inCall {
				tasks = append(tasks, t)
			}
		}
	}
	return tasks
}

func (m *model) endTask(t *refTask, fails bool) {
	m.calls[t].result <- map[bool]error{true: errFailed}[fails]
	synctest.Wait()
	m.tasks.returned(t, fails, m.now)
}

// checkTasks compares the calls in progress, and whether their contexts have ended.
func (m *model) checkTasks() {
	for t, calls := range m.calls {
		inCall, cancelled := calls.inProgress.Load() == 1, t.cancelled || m.tasks.stopped
		if inCall != t.inCall || inCall && (calls.cancelled.Load() != cancelled || !cancelled && int(calls.inputs.Load()) != t.inputs) {
			m.t.Fatalf("at %d, a task of %s has %v calls, with inputs %v, cancelled %v; want %+v",
				m.now, t.key.name, &calls.inProgress, &calls.inputs, &calls.cancelled, t)
		}
	}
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
	m.started, m.tasks.stopped = true, false
	m.abort = func() {
		cancel(queue.ErrAbort)
		synctest.Wait()
		if m.t.Failed() { // The reference no longer knows which tasks to end.
			for _, calls := range m.calls {
				close(calls.result)
			}
			return
		}
		m.ledger, m.tasks.stopped = refLedger{laps: map[int]int{}}, true
		m.tasks.start(m.now)
		for _, key := range m.running() {
			m.keys[key].finish(endInterrupted, 0, m.now)
		}
		m.checkTasks()
		for _, t := range m.tasksInCall() {
			m.endTask(t, false)
		}
		equal(m.t, "Run", wait(), nil)
	}
}

func (m *model) stop() {
	if m.abort == nil {
		return
	}
	m.abort()
	m.abort = nil
}

// direct makes a running key write, fetch, ask for a task or end.
func (m *model) direct(key string) {
	k := m.keys[key]
	switch m.rng.IntN(7) {
	case 5, 6:
		m.askForTask(key, m.rng.IntN(len(k.tasks)), 1+m.rng.IntN(5)/4)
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
			endWaiting:    errors.Join(errWaiting, map[bool]error{true: queue.RequeueAfter(ticks(delay))}[delay > 0]),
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
	synctest.Wait()
	statuses := map[string]queue.KeyStatus{}
	for _, s := range m.Search("/", modelKeys).Keys {
		statuses[s.Key] = s
	}
	m.checkTasks()
	for key, k := range m.keys {
		k.tick(m.now)
		if k.awaitsLapBudget(m.now) && statuses[key].State != queue.Debounced {
			between(m.t, "ticks since the last slowed lap", m.now-m.lastSlowedLap, min(2, m.rules.loopDelay), math.MaxInt)
			k.chain.slowed, m.lastSlowedLap = false, m.now
		}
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
		k.awaitsLapBudget(m.now) && m.now >= m.lastSlowedLap+m.rules.loopDelay,
		got.Loop != nil && (got.Loop.Laps != k.chain.lastLap || got.Loop.Laps < 10),
		(got.Wait != nil) != (want == queue.WaitingState),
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
		for _, t := range m.tasksInCall() {
			m.endTask(t, false)
			m.check()
		}
		m.tick()
		m.check()
	}
	m.pause(tenSeconds)
	m.expectEmpty()
}
