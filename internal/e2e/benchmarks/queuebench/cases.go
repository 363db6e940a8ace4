package main

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// A benchCase gives one figure for each of its measures. Less is better in all.
type benchCase struct {
	name             string
	keys, namespaces int
	measures         []string
	run              func(contender, []key) []float64
}

func cases() []benchCase {
	perKey := []string{"ns a key"}
	withAllocations := []string{"ns a key", "allocations a run"}
	return []benchCase{
		{"Add to done, 10,000 keys, 1 worker", 10_000, 100, perKey, stream(1)},
		{"Add to done, 10,000 keys, 8 workers", 10_000, 100, perKey, stream(8)},
		{"Add to done, 100,000 keys, 1 worker", 100_000, 100, perKey, stream(1)},
		{"Add to done, 100,000 keys, 8 workers", 100_000, 100, perKey, stream(8)},
		{"Add to done, 1,000,000 keys, 1 worker", 1_000_000, 100, perKey, stream(1)},
		{"Add to done, 1,000,000 keys, 8 workers", 1_000_000, 100, perKey, stream(8)},
		{"Backlog, 100,000 keys, 1 worker", 100_000, 100, withAllocations, backlog(1)},
		{"Backlog, 100,000 keys, 8 workers", 100_000, 100, withAllocations, backlog(8)},
		{"Backlog, 1,000,000 keys, 1 worker", 1_000_000, 100, withAllocations, backlog(1)},
		{"Backlog, 1,000,000 keys, 8 workers", 1_000_000, 100, withAllocations, backlog(8)},
		{"Backlog, 100,000 keys in 1 group", 100_000, 1, withAllocations, backlog(1)},
		{"Backlog, 100,000 keys in 100,000 groups", 100_000, 100_000, withAllocations, backlog(1)},
		{"Heap, 100,000 keys", 100_000, 100, []string{"B a waiting key", "MB kept after draining"}, heap},
		{"Heap, 1,000,000 keys", 1_000_000, 100, []string{"B a waiting key", "MB kept after draining"}, heap},
		{"Adding a waiting key, 4 goroutines", 1000, 100, []string{"ns an add"}, addWaiting},
		{"Setting 100,000 timers", 100_000, 100, []string{"ns a timer", "B a timer"}, setTimers},
		{"Setting and firing 100,000 timers", 100_000, 100, perKey, fireTimers},
		{"Add to run on an idle queue", 2000, 100, []string{"µs, median", "µs, 99th percentile"}, latency},
	}
}

func makeKeys(n, namespaces int) []key {
	keys := make([]key, n)
	for i := range keys {
		keys[i] = key{Namespace: fmt.Sprintf("namespace-%d", i%namespaces), Name: fmt.Sprintf("object-%d", i)}
	}
	return keys
}

// countdown returns a reconciler, and a channel that its nth call closes.
func countdown(n int) (ran func(), done <-chan struct{}) {
	var left atomic.Int64
	left.Store(int64(n))
	closed := make(chan struct{})
	return func() {
		if left.Add(-1) == 0 {
			close(closed)
		}
	}, closed
}

func addAll(q subject, keys []key) {
	for _, k := range keys {
		q.Add(k)
	}
}

func nanosecondsEach(start time.Time, n int) float64 {
	return float64(time.Since(start)) / float64(n)
}

func allocations() float64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.Mallocs)
}

func liveHeap() float64 {
	// Goroutines of a queue that was just stopped may still hold it.
	time.Sleep(20 * time.Millisecond)
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// stream adds the keys from one goroutine while the workers run them.
func stream(workers int) func(contender, []key) []float64 {
	return func(newQueue contender, keys []key) []float64 {
		ran, done := countdown(len(keys))
		q := newQueue(workers, ran)
		defer q.stop()
		q.start()
		start := time.Now()
		addAll(q, keys)
		<-done
		return []float64{nanosecondsEach(start, len(keys))}
	}
}

// backlog adds all the keys and then starts the workers, so that all wait at once.
func backlog(workers int) func(contender, []key) []float64 {
	return func(newQueue contender, keys []key) []float64 {
		ran, done := countdown(len(keys))
		q := newQueue(workers, ran)
		defer q.stop()
		before, start := allocations(), time.Now()
		addAll(q, keys)
		q.start()
		<-done
		return []float64{nanosecondsEach(start, len(keys)), (allocations() - before) / float64(len(keys))}
	}
}

// heap leaves out the keys' strings, which an informer's cache holds anyway.
func heap(newQueue contender, keys []key) []float64 {
	defer runtime.KeepAlive(keys)
	empty := liveHeap()
	ran, done := countdown(len(keys))
	q := newQueue(1, ran)
	defer q.stop()
	addAll(q, keys)
	waiting := q.Len()
	full := liveHeap()
	q.start()
	<-done
	return []float64{(full - empty) / float64(waiting), (liveHeap() - empty) / 1e6}
}

func addWaiting(newQueue contender, keys []key) []float64 {
	const goroutines, passes = 4, 250
	q := newQueue(1, func() {})
	defer q.stop()
	addAll(q, keys)
	start := time.Now()
	var adders sync.WaitGroup
	for range goroutines {
		adders.Go(func() {
			for range passes {
				addAll(q, keys)
			}
		})
	}
	adders.Wait()
	return []float64{nanosecondsEach(start, goroutines*passes*q.Len())}
}

// scatter returns the ith of a fixed, unordered series of delays up to span.
func scatter(i int, span time.Duration) time.Duration {
	return span / 1000 * time.Duration(1+i*617%1000)
}

// setTimers ends when one last, short timer has fired, since the peers set theirs in
// the background.
func setTimers(newQueue contender, keys []key) []float64 {
	defer runtime.KeepAlive(keys)
	empty := liveHeap()
	ran, done := countdown(1)
	q := newQueue(1, ran)
	defer q.stop()
	q.start()
	start := time.Now()
	for i, k := range keys {
		q.AddAfter(k, time.Hour+scatter(i, time.Hour))
	}
	q.AddAfter(key{Name: "last"}, 100*time.Microsecond)
	<-done
	return []float64{nanosecondsEach(start, len(keys)), (liveHeap() - empty) / float64(len(keys))}
}

// fireTimers includes up to 20ms of waiting, or 200ns a key.
func fireTimers(newQueue contender, keys []key) []float64 {
	ran, done := countdown(len(keys))
	q := newQueue(1, ran)
	defer q.stop()
	q.start()
	start := time.Now()
	for i, k := range keys {
		q.AddAfter(k, scatter(i, 20*time.Millisecond))
	}
	<-done
	return []float64{nanosecondsEach(start, len(keys))}
}

func latency(newQueue contender, keys []key) []float64 {
	runs := make(chan time.Time, 1)
	q := newQueue(1, func() { runs <- time.Now() })
	defer q.stop()
	q.start()
	delays := make([]float64, len(keys))
	for i, k := range keys {
		time.Sleep(100 * time.Microsecond) // for the worker to fall asleep
		added := time.Now()
		q.Add(k)
		delays[i] = float64((<-runs).Sub(added)) / float64(time.Microsecond)
	}
	return []float64{quantile(delays, 0.5), quantile(delays, 0.99)}
}
